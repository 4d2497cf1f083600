"""The same as `coverage`, for the methods that give all of a group one rate."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.coverage import SIZES, TRUTHS, coverage_and_width
from benchmarks.harness import Row, main


def measure(_data: Path) -> Iterator[Row]:
    for method in ("path", "rules", "path:criterion=bayes", "rules:search=greedy", "cart", "blanket"):
        for name, truth in TRUTHS.items():
            for rows, cohorts in SIZES.items():
                covered, width = 100 * np.mean(
                    [coverage_and_width(method, truth, rows, seed) for seed in range(cohorts)], 0
                )
                yield Row(f"`{method}`, {name}, {rows:,} rows", covered, f"{width:.0f} points wide", unit="%")


if __name__ == "__main__":
    main(measure)
