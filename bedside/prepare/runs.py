"""Columns sorted within each class, which is how the cutting kernels read them."""

from collections.abc import Iterator

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.cohort import Cohort

# Values sorted at a time, so that no copy of a whole cohort is made.
BLOCK = 1 << 20


def sorted_runs(cohort: Cohort, columns: Ints) -> Iterator[tuple[Ints, Floats, Ints]]:
    """Blocks of: columns, their values as (columns, rows), and where each class's run starts and ends."""
    order = np.argsort(cohort.outcomes, kind="stable")
    runs = np.cumsum([0, *cohort.class_counts])
    width = max(1, BLOCK // len(cohort))
    for first in range(0, len(columns), width):
        block = columns[first : first + width]
        values = cohort.values.T[block].take(order, axis=1)
        for outcome in range(len(runs) - 1):
            values[:, runs[outcome] : runs[outcome + 1]].sort()
        yield block, values, runs
