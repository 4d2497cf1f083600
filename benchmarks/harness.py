"""What every benchmark shares: timing, running a peer, and printing ratios."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")


class Row(NamedTuple):
    """A cost of ours, such as seconds, and the same cost for what it is compared with."""

    work: str
    ours: float
    against: str = ""
    theirs: float | None = None
    # The highest ours / theirs that meets the target: 0.5 means twice as fast.
    must: float | None = None
    unit: str = "s"


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median time of some runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peer_python() -> str:
    return os.environ.get("BENCH_PEERS_PYTHON", ".venv-peers/bin/python")


def peer(script: str, *arguments: object) -> Any:
    """Run benchmarks/peers/<script>.py on one thread in the peers' environment; it prints JSON."""
    path = Path(__file__).parent / "peers" / f"{script}.py"
    command = [peer_python(), str(path), *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def main(measure: Callable[[Path], Iterable[Row]]) -> None:
    """Print a benchmark as a Markdown table. Its one argument is the folder of cohorts."""
    if len(sys.argv) != 2:
        sys.exit("Give the folder that holds cohorts/, large/, omics/ and timed/.")
    print("| Work | Bedside | Against | Theirs | Ratio | Target |\n|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for row in measure(Path(sys.argv[1])):
            print("|", " | ".join(_cells(row)), "|", flush=True)


def _cells(row: Row) -> list[str]:
    if row.theirs is None:
        return [row.work, amount(row.ours, row.unit), row.against, "", "", ""]
    ratio = row.ours / row.theirs
    target = "" if row.must is None else f"≤ {row.must:.3g}: {'met' if ratio <= row.must else '**missed**'}"
    ours = amount(row.ours, row.unit)
    theirs = amount(row.theirs, row.unit)
    return [row.work, ours, row.against, theirs, f"{ratio:.3g}", target]


def amount(value: float, unit: str = "s") -> str:
    if unit == "s" and value < 1:
        value, unit = (value * 1e3, "ms") if value >= 1e-3 else (value * 1e6, "µs")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
