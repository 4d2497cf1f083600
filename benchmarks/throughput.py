"""Waiting predictions over HTTP, keyed, explained and stored, beside MLServer, which does none of that."""

import json
import os
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np

from bedside.methods import parse_method
from benchmarks.harness import ONE_THREAD, Row, main, peer, peer_python
from benchmarks.load import requests_per_second
from benchmarks.samples import OUTCOME, split
from tests.deployment import WAIT, Deployment
from tests.programs import eventually, free_port

_REQUESTS = 4_000
_ROUNDS = 5


def measure(data: Path) -> Iterator[Row]:
    table, patients = split(data / "cohorts" / "support2.csv", 1_000)
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(folder, rate_limit=1e6).serve() as deployment,
        _mlserver(Path(folder)) as theirs,
    ):
        api = deployment.admin
        cohort = api.upload(table, OUTCOME)["id"]
        headers = {"Authorization": f"Bearer {api.with_new_key('predict').key}", **WAIT}
        for method, must in (
            ("path:criterion=bayes", 1 / 0.9),
            ("path", 2.0),
            ("rules", 2.0),
            ("ensemble", 3.0),
        ):
            request = {"model": api.fit(cohort, **parse_method(method).model_dump()), "accept_extremes": True}
            bodies = [json.dumps(request | {"patient": patient}).encode() for patient in patients]
            # They take turns, so that both meet the same machine. The first round warms them.
            rounds = [
                (
                    requests_per_second(deployment.port, "/v1/predictions", headers, bodies, _REQUESTS),
                    theirs(),
                )
                for _ in range(_ROUNDS + 1)
            ]
            ours, peers = map(statistics.median, zip(*rounds[1:], strict=True))
            work = f"`{method}`, 32 connections: {ours:,.0f} a second"
            yield Row(work, 1 / ours, f"MLServer: {peers:,.0f} a second", 1 / peers, must)


@contextmanager
def _mlserver(folder: Path) -> Iterator[Callable[[], float]]:
    port = free_port()
    repository = folder / "mlserver"
    repository.mkdir()
    peer("mlserver_model", repository, port, free_port(), free_port())
    bodies = [
        json.dumps(
            {
                "inputs": [{"name": "patient", "shape": [1, 30], "datatype": "FP64", "data": row.tolist()}],
                "outputs": [{"name": "predict_proba"}],
            }
        ).encode()
        for row in np.random.default_rng(1).normal(size=(1_000, 30)).round(2)
    ]
    command = [Path(peer_python()).absolute().with_name("mlserver"), "start", "."]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        command, cwd=repository, env=os.environ | ONE_THREAD | {"PYTHONPATH": ""}, **quiet
    ) as server:
        try:
            ready = f"http://127.0.0.1:{port}/v2/models/risk/ready"
            eventually(lambda: httpx.get(ready, trust_env=False).is_success, ignoring=httpx.TransportError)
            yield lambda: requests_per_second(port, "/v2/models/risk/infer", {}, bodies, _REQUESTS)
        finally:
            server.kill()


if __name__ == "__main__":
    main(measure)
