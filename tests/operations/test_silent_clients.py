"""A real server in this process, so that its deadlines can be shortened."""

import socket
import threading

import pytest
import uvicorn

from app.http import auth, deadlines
from app.main import create_app
from tests.programs import eventually
from worker.settings import Settings

GET = b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n"
POST = b"POST /v1/predictions HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 90\r\n"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    settings = Settings(data_dir=tmp_path_factory.mktemp("data"), admin_key="key", processes=1)
    config = uvicorn.Config(
        create_app(settings), http=deadlines.HttpWithDeadlines, timeout_keep_alive=600, log_config=None
    )
    server, listener = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    thread = threading.Thread(target=server.run, args=([listener],))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deadlines, "HEADERS_SECONDS", 0.3)
        patch.setattr(auth, "SILENCE_SECONDS", 0.3)
        thread.start()
        eventually(lambda: server.started)
        yield listener.getsockname()
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize(
    ("sent", "reply"),
    [
        (b"", b""),
        (GET[:20], b""),
        (POST + b"Authorization: Bearer key\r\n\r\n{", b"HTTP/1.1 408"),
    ],
    ids=["nothing", "half the headers", "half the body"],
)
def test_a_client_that_falls_silent_is_dropped(address, sent, reply):
    with socket.create_connection(address, timeout=20) as connection:
        connection.sendall(sent)
        assert connection.makefile("rb").read()[:12] == reply


@pytest.mark.parametrize("first", [GET, POST + b"\r\n"], ids=["answered", "refused before its body"])
def test_so_is_one_that_falls_silent_after_a_reply(address, first):
    with socket.create_connection(address, timeout=20) as connection:
        connection.sendall(first)
        assert connection.recv(4) == b"HTTP"
        connection.sendall(GET[:5])
        assert b"HTTP/1.1" not in connection.makefile("rb").read()


def test_a_connection_that_is_kept_alive_is_not(address):
    with socket.create_connection(address, timeout=20) as connection:
        connection.sendall(GET)
        eventually(lambda: connection.recv(1000).endswith(b"}"))
        connection.settimeout(1)
        with pytest.raises(TimeoutError):
            connection.recv(1)
