"""A stand-in for an EHR's FHIR server and key set, on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote


class Reply(NamedTuple):
    status: int = 200
    body: object = None
    headers: tuple = ()
    hangs: bool = False


class MockServer:
    """Answers with the first of its `replies` whose key is part of the address asked for, or with 404."""

    def __init__(self, tls=None):
        self.replies, self.requests = {}, []
        self._closed = threading.Event()
        mock = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(ConnectionError):
                    mock._answer(self)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler):
        address = unquote(handler.path)
        self.requests.append((address, handler.headers))
        reply = next((reply for part, reply in self.replies.items() if part in address), Reply(404))
        reply = reply if isinstance(reply, Reply) else Reply(body=reply)
        if reply.hangs:
            self._closed.wait()
            return
        handler.send_response(reply.status)
        for header in reply.headers:
            handler.send_header(*header)
        handler.end_headers()
        handler.wfile.write(reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode())
