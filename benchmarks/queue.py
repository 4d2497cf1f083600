"""Jobs through Postgres, Redis and Celery: one trip, a full queue, and long jobs on one core and on two.

python -m benchmarks.queue DATA
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import polars as pl
import psutil

from benchmarks.harness import Row, main, seconds
from benchmarks.load import requests_per_second
from benchmarks.samples import OUTCOME, split
from tests.cluster import Cluster
from tests.deployment import ADMIN_KEY, WAIT, body, family
from tests.programs import Postgres, Redis, eventually

TRIPS = 300
QUEUED = 1500
BATCH_ROWS = 20_000
KEY = {"Authorization": f"Bearer {ADMIN_KEY}"}


def measure(data: Path) -> Iterator[Row]:
    table, patients = split(data / "cohorts" / "support2.csv", TRIPS)
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres()) as postgres,
        closing(Redis()) as broker,
        Cluster(folder, postgres, broker_url=broker.url, processes=1) as cluster,
    ):
        api = cluster.serve().keep_workers(1).admin
        cohort = api.upload(table, OUTCOME)["id"]
        models = {method: api.fit(cohort, method) for method in ("ensemble", "blanket")}
        models["path"] = api.fit(cohort, "path", criterion="bayes")
        bodies = {
            method: [
                json.dumps({"model": model, "patient": each, "accept_extremes": True}).encode()
                for each in patients
            ]
            for method, model in models.items()
        }
        with bare_queue(Path(folder, "bare"), postgres, broker) as bare:
            for method, must in (("path", 1.5), ("ensemble", None)):
                ours, theirs = trips([cluster.port, bare.port], bodies[method])
                yield Row(
                    f"202 then long poll through Celery, `{method}`",
                    ours,
                    "a task that does nothing",
                    theirs,
                    must,
                )

        file = (
            pl.DataFrame(patients, infer_schema_length=None)
            .sample(BATCH_ROWS, with_replacement=True, seed=0)
            .write_csv()
        )
        work = {
            f"Batch of {BATCH_ROWS:,}, `blanket`": lambda: score(cluster, models["blanket"], file),
            "Evaluation in 10 folds, `ensemble`": lambda: api.finish("evaluations", cohort=cohort),
        }
        times = {}
        for workers in (1, 2):
            cluster.keep_workers(workers)
            # Each worker loads the cohort, the models and the libraries first.
            api.finish("evaluations", cohort=cohort, folds=2)
            drain(cluster, bodies["path"], 50)
            servers = {"Postgres": [postgres.process], "Redis": [broker.process]}
            yield from full_queue(cluster, bodies["path"], servers)
            times[workers] = {name: seconds(job, repeats=1) for name, job in work.items()}
        for name in work:
            yield Row(f"{name}, two workers", times[2][name], "one worker", times[1][name], 1 / 1.7)


@contextmanager
def bare_queue(folder: Path, postgres: Postgres, broker: Redis) -> Iterator[Cluster]:
    with Cluster(folder, postgres, command=(sys.executable, "-m"), broker_url=broker.url) as bare:
        bare.start("uvicorn", "benchmarks.bare_queue:app", "--port", str(bare.port), "--no-access-log")
        bare.start(
            "celery",
            "-A",
            "benchmarks.bare_queue:celery",
            "worker",
            "-c1",
            "--without-mingle",
            "--without-gossip",
            "--without-heartbeat",
        )
        eventually(lambda: "Uvicorn running" in bare.log.read_text())
        yield bare


def trips(ports: list[int], bodies: list[bytes]) -> list[float]:
    """The median time of a trip to each server. They take turns, so that both meet the same noise."""
    connections = [HTTPConnection("127.0.0.1", port, timeout=120) for port in ports]
    times = [[seconds(lambda c=c, b=b: trip(c, b), repeats=1) for c in connections] for b in bodies]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def trip(connection: HTTPConnection, request: bytes) -> None:
    connection.request("POST", "/v1/predictions", request, KEY | {"Content-Type": "application/json"})
    accepted = connection.getresponse()
    accepted.read()
    assert accepted.status == 202
    connection.request("GET", accepted.headers["Location"], headers=KEY | WAIT)
    assert json.load(connection.getresponse())["status"] == "done"


def full_queue(cluster: Cluster, bodies: list[bytes], servers: dict[str, list]) -> Iterator[Row]:
    """The processor time of each part says which of them a large deployment runs out of."""
    parts = {"the server": [cluster.server], "workers": cluster.workers, **servers}
    before = {name: processor_seconds(tops) for name, tops in parts.items()}
    accepted, finished = drain(cluster, bodies, QUEUED)
    yield Row(
        f"Queued `path` predictions finished, workers: {len(cluster.workers)}", finished, unit="a second"
    )
    if len(cluster.workers) == 1:
        yield Row("Queued predictions accepted, one server process", accepted, unit="a second")
        for name, tops in parts.items():
            yield Row(
                f"Processor time for each, in {name}", (processor_seconds(tops) - before[name]) / QUEUED
            )


def drain(cluster: Cluster, bodies: list[bytes], count: int) -> tuple[float, float]:
    """Fill the queue while the workers are paused, then let them empty it. Returns the two rates."""
    paused = [process for worker in cluster.workers for process in family(worker)]
    for process in paused:
        process.suspend()
    try:
        accepted = requests_per_second(cluster.port, "/v1/predictions", KEY, bodies, count)
    finally:
        for process in paused:
            process.resume()
    start = time.time()
    # Seldom, since each look takes time from the workers. The jobs' own times give the rate.
    while cluster.count("queued", "running"):
        time.sleep(0.5)
    assert cluster.count("failed") == 0
    return accepted, count / (cluster.sql("SELECT max(finished_at) FROM predictions")[0][0] - start)


def processor_seconds(tops: list) -> float:
    """With that of children that have exited."""
    total = 0.0
    for process in (process for top in tops for process in family(top)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def score(cluster: Cluster, model: str, file: str) -> None:
    form = {"model": model, "accept_extremes": "true"}
    batch = body(cluster.admin.post("/v1/batches", data=form, files={"file": file}, headers=WAIT))
    assert batch["result"]["scored"] == BATCH_ROWS


if __name__ == "__main__":
    main(measure)
