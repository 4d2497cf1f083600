"""What one key's predictions wait while another key, or a large upload, does its worst."""

import json
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import Row, main
from benchmarks.load import requests_per_second
from benchmarks.samples import OUTCOME, split
from tests.deployment import WAIT, Api, Deployment

_UPLOAD_MEGABYTES = 300


def measure(data: Path) -> Iterator[Row]:
    table, patients = split(data / "cohorts" / "support2.csv", 500)
    with tempfile.TemporaryDirectory() as folder, Deployment(folder).serve() as deployment:
        api = deployment.admin
        model = api.fit(api.upload(table, OUTCOME)["id"], "ensemble")
        quiet = api.with_new_key("predict")
        greedy = api.with_new_key("model")
        request = {"model": model, "accept_extremes": True}
        meanwhile = partial(_waits, quiet, [request | {"patient": patient} for patient in patients])

        def flood(patient: dict[str, Any], count: int, connections: int, **more: bool) -> None:
            headers = {"Authorization": f"Bearer {greedy.key}", **WAIT}
            bodies = [json.dumps(request | {"patient": patient} | more).encode()]
            requests_per_second(deployment.port, "/v1/predictions", headers, bodies, count, connections)

        def send_batches() -> None:
            post = partial(greedy.post, "/v1/batches", data={"model": model}, files={"file": table})
            with ThreadPoolExecutor(10) as senders:
                list(senders.map(lambda _: post(), range(99)))
            for batch in greedy.get("/v1/batches?limit=100").json()["items"]:
                greedy.post(f"/v1/batches/{batch['id']}/cancel")

        meanwhile(partial(time.sleep, 2))
        alone = statistics.median(meanwhile(partial(time.sleep, 3)))
        half = dict(list(patients[0].items())[::2])
        loads: dict[str, Callable[[], object]] = {
            "50 `ask_next` calls at once": partial(flood, half, 600, 50, ask_next=True),
            "bodies of 20 MB": partial(flood, {OUTCOME: list(range(2_700_000))}, 8, 4),
            "99 batches": send_batches,
        }
        for name, load in loads.items():
            waits = meanwhile(load)
            yield Row(f"median, beside another key's {name}", statistics.median(waits), "alone", alone)

        file = _large_file(Path(folder))
        upload = partial(_upload, deployment.url, api.key, file)
        yield Row(f"longest, during a {_UPLOAD_MEGABYTES} MB upload to SQLite", max(meanwhile(upload)))
        address = f"/v1/cohorts/{api.get('/v1/cohorts').json()['items'][0]['id']}"
        deletion = meanwhile(lambda: Api(deployment.url, api.key).delete(address).raise_for_status())
        yield Row("longest, during its deletion", max(deletion))


def _waits(api: Api, requests: list[dict[str, Any]], load: Callable[[], object]) -> list[float]:
    """The load has a process of its own, so that only the server can delay the predictions."""
    process = multiprocessing.get_context("fork").Process(target=load)
    waits = list[float]()
    process.start()
    while process.is_alive():
        start = time.perf_counter()
        api.post(
            "/v1/predictions", json=requests[len(waits) % len(requests)], headers=WAIT
        ).raise_for_status()
        waits.append(time.perf_counter() - start)
        time.sleep(0.02)
    if process.exitcode:
        raise RuntimeError("The load failed.")
    return waits


def _large_file(folder: Path) -> Path:
    draw = random.Random(0)
    file = folder / "large.csv"
    rows = (",".join(f"{draw.random():.7f}" for _ in range(30)) + f",{n % 2}\n" for n in range(3300))
    header = ",".join(f"x{n}" for n in range(30)) + ",died\n"
    file.write_text(header + "".join(rows) * _UPLOAD_MEGABYTES)
    return file


def _upload(url: str, key: str, file: Path) -> None:
    with file.open("rb") as content:
        Api(url, key).post(
            "/v1/cohorts", files={"file": content}, data={"outcome": "died"}
        ).raise_for_status()


if __name__ == "__main__":
    main(measure)
