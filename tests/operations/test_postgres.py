"""Postgres behind something: a pooler, or a proxy that stops passing anything on."""

import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from app import demo
from tests.cluster import Cluster
from tests.deployment import WAIT, body
from tests.programs import PgBouncer, eventually

# What the manual promises. A call that takes longer raises.
DEADLINE = 15


class Proxy(socketserver.ThreadingTCPServer):
    """A connection that it has dropped stays open, and carries nothing."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, postgres):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self._target = self.server_address[1], ("127.0.0.1", postgres.port)
        self.is_frozen, self.live = False, set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _address):
        with socket.create_connection(self._target) as server:
            if not self.is_frozen:
                self.live |= {client, server}
            threading.Thread(target=self._pass_on, args=(server, client), daemon=True).start()
            self._pass_on(client, server)
            with suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)

    def _pass_on(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source in self.live:
                    sink.sendall(data)

    def freeze(self):
        self.is_frozen = True
        self.live.clear()


@pytest.fixture(scope="module")
def proxied(postgres, tmp_path_factory):
    with Proxy(postgres) as proxy, Cluster(tmp_path_factory.mktemp("proxied"), postgres, proxy) as cluster:
        api = cluster.serve().admin
        api.publish("heart", api.fit(api.upload()["id"]))
        yield cluster, proxy
        proxy.shutdown()


def ask(api):
    request = {"model": "heart", "patient": demo.PATIENT}
    return api.post("/v1/predictions", json=request, headers=WAIT, timeout=DEADLINE)


def test_dropped_connections_are_replaced(proxied):
    cluster, proxy = proxied
    assert ask(cluster.admin).is_success
    proxy.live.clear()
    assert ask(cluster.admin).status_code in (200, 503)
    eventually(lambda: ask(cluster.admin).is_success)


def test_a_frozen_database_gives_503_then_recovers_and_does_not_hold_up_a_stop(proxied):
    cluster, proxy = proxied
    api = cluster.admin.with_new_key("predict")
    proxy.freeze()
    with ThreadPoolExecutor(61) as callers:
        readiness = callers.submit(api.get, "/readyz", timeout=DEADLINE)
        assert {response.status_code for response in callers.map(ask, [api] * 60)} == {503}
    assert body(readiness.result(), 503)["checks"]["database"] is False

    proxy.is_frozen = False
    eventually(lambda: api.get("/readyz").is_success and ask(api).is_success)

    proxy.freeze()
    cluster.server.terminate()
    assert cluster.server.wait(30) == 0


def test_pgbouncer_in_transaction_mode(postgres, tmp_path):
    with closing(PgBouncer(postgres)) as pooler, Cluster(tmp_path, postgres, pooler) as cluster:
        api = cluster.serve().admin
        model = api.fit(api.upload()["id"])
        addresses = api.queue_predictions(model, [demo.PATIENT] * 120)
        with ThreadPoolExecutor(8) as callers:
            assert {record["status"] for record in callers.map(api.ended, addresses)} == {"done"}
        assert api.delete(f"/v1/models/{model}").is_success
        assert '"level":"error"' not in cluster.log.read_text()
