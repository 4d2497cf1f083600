"""Reading tables into cohorts and patients, beside `pandas.read_csv`, which only parses them.

Both sides run on one thread, and are timed in CPU seconds.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from bedside import read_cohort
from bedside.data.patient_check import PatientCheck
from bedside.tables.patients import read_patients
from benchmarks.harness import ONE_THREAD, Row, main, peer
from benchmarks.synthetic import OUTCOME, cohort_frame

REPEATS = 3


def measure(data: Path) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        path = Path(folder) / "cohort.csv"
        for rows, variables, must in ((100_000, 30, None), (1_000_000, 30, 2), (500, 50_000, None)):
            cohort_frame(rows, variables, omic=variables > rows).write_csv(path)
            ours = _in_own_process(path)
            theirs = peer("read_csv", path, REPEATS)
            shape = f"{rows:,} × {variables:,} CSV"
            yield Row(f"{shape} into a cohort", ours["cohort"], "pandas.read_csv", theirs, must)
            yield Row(f"{shape} into a cohort: peak memory", ours["megabytes"], unit="MB")
            yield Row(f"{shape} into checked patients", ours["patients"], "pandas.read_csv", theirs)
    support2 = data / "cohorts" / "support2.csv"
    check = PatientCheck(read_cohort(support2, OUTCOME).schema)
    records = pl.read_csv(support2, infer_schema_length=None).drop(OUTCOME).to_dicts()
    total = _cpu_seconds(lambda: [check.check(record, accept_extremes=True) for record in records])
    yield Row("Checking one patient of 30 variables", total / len(records))


def _in_own_process(path: Path) -> dict[str, float]:
    """Polars fixes its number of threads when it is imported, and peak memory never falls."""
    command = [sys.executable, "-c", f"from benchmarks.reading import report; report({str(path)!r})"]
    done = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def report(file: str) -> None:
    path = Path(file)
    schema = read_cohort(path, OUTCOME).schema
    costs = {
        "megabytes": _peak_megabytes(),
        "cohort": _cpu_seconds(lambda: read_cohort(path, OUTCOME)),
        "patients": _cpu_seconds(lambda: read_patients(path, schema)),
    }
    print(json.dumps(costs))


def _cpu_seconds(work: Callable[[], object]) -> float:
    # `timeit` turns the garbage collector off, and real use has it on.
    times = timeit.repeat(work, "import gc; gc.enable()", time.process_time, repeat=REPEATS, number=1)
    return statistics.median(times)


def _peak_megabytes() -> float:
    # Linux hands a parent's peak on to its child in `ru_maxrss`, but not in VmHWM.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    main(measure)
