"""Two cores against one, through the command line. Start-up, reading and fitting once are all counted."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from benchmarks.harness import Row, main, seconds

SPEED_UP = 1.7
COPIES = 10


def measure(data: Path) -> Iterator[Row]:
    cohort = data / "cohorts" / "support2.csv"
    with tempfile.TemporaryDirectory() as folder:
        patients = Path(folder) / "patients.csv"
        table = pl.read_csv(cohort, infer_schema=False)
        pl.concat([table] * COPIES).write_csv(patients)
        common = [str(cohort), "--outcome", "outcome", "--format", "csv"]
        commands = {
            "`bedside evaluate`: `ensemble`, 10 folds": ["evaluate", *common],
            "the same, three times over": ["evaluate", *common, "--repeats", "3"],
            f"`bedside predict`: `ensemble`, {len(table) * COPIES:,} patients": [
                "predict",
                *common,
                "--patients",
                str(patients),
            ],
        }
        _bedside(["evaluate", *common, "--max-rows", "200"], 1)  # Compiles the kernels, if they are not yet.
        for work, command in commands.items():
            two, one = (seconds(partial(_bedside, command, workers), 1) for workers in (2, 1))
            yield Row(f"{work}, on two cores", two, "one core", one, must=1 / SPEED_UP)


def _bedside(arguments: list[str], workers: int) -> None:
    command = [
        sys.executable,
        "-c",
        "from app.cli.main import run; run()",
        *arguments,
        "--workers",
        str(workers),
    ]
    subprocess.run(command, capture_output=True, check=True)


if __name__ == "__main__":
    main(measure)
