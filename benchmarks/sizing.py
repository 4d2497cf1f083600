"""The memory of each kind of process, and the disk that a prediction takes."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.harness import Row, main
from benchmarks.memory import megabytes
from benchmarks.samples import OUTCOME, split
from tests.cluster import Cluster
from tests.deployment import WAIT, Deployment
from tests.programs import Postgres, Redis

_PREDICTIONS = 400


def measure(data: Path) -> Iterator[Row]:
    file = data / "cohorts" / "support2.csv"
    with tempfile.TemporaryDirectory() as folder, Deployment(folder).serve() as lone:

        def sqlite_bytes() -> int:
            copy = Path(tempfile.mkdtemp(dir=folder), "copy.db")
            lone.run("backup", copy).check_returncode()
            return copy.stat().st_size

        yield from _in_use(lone, file, "SQLite", sqlite_bytes, {"A lone server": lone.server.pid})
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Postgres()) as postgres,
        closing(Redis()) as redis,
        Cluster(folder, postgres, broker_url=redis.url).serve().keep_workers(1) as cluster,
    ):
        processes = {"A server with a broker": cluster.server.pid, "A worker": cluster.workers[0].pid}
        size = "SELECT pg_database_size(current_database())"
        yield from _in_use(cluster, file, "Postgres", lambda: cluster.sql(size)[0][0], processes)


def _in_use(
    deployment: Deployment,
    file: Path,
    database: str,
    stored_bytes: Callable[[], int],
    processes: dict[str, int],
) -> Iterator[Row]:
    api = deployment.admin
    (table, patients) = split(file, _PREDICTIONS)
    cohort = api.upload(table, OUTCOME)["id"]
    model = api.fit(cohort, "ensemble")
    api.finish("evaluations", cohort=cohort, folds=2)
    api.post("/v1/batches", data={"model": model}, files={"file": table}, headers=WAIT).raise_for_status()
    api.ended(api.queue_predictions(model, patients[:20], accept_extremes=True)[-1])
    before = stored_bytes()
    for patient in patients:
        api.predict(model, patient, accept_extremes=True)
    yield Row(f"A prediction in {database}", (stored_bytes() - before) / len(patients) / 1e3, unit="kB")
    for name, pid in processes.items():
        yield Row(name, megabytes(pid), unit="MB")


if __name__ == "__main__":
    main(measure)
