"""The costs that come before the first answer."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, main, seconds
from benchmarks.samples import OUTCOME, split
from tests.deployment import Deployment


def measure(data: Path) -> Iterator[Row]:
    table, patients = split(data / "cohorts" / "support2.csv", 10)
    with tempfile.TemporaryDirectory() as folder:

        def deployment() -> Deployment:
            fresh = Deployment(folder)
            fresh.environment["NUMBA_CACHE_DIR"] = f"{folder}/kernels"
            return fresh

        with deployment() as first:
            yield Row("`bedside --help`", seconds(lambda: first.run("--help")))
            yield Row("first start ever, to ready: compiles every kernel", seconds(first.serve, 1))
            model = first.admin.fit(first.admin.upload(table, OUTCOME)["id"], "ensemble")
        with deployment() as again:
            yield Row("a later start, to ready", seconds(again.serve, 1))

            def ask() -> None:
                again.admin.predict(model, patients.pop(), accept_extremes=True)

            yield Row("first `ensemble` answer after it, which loads the model", seconds(ask, 1))
            yield Row("the answers after that", seconds(ask))


if __name__ == "__main__":
    main(measure)
