"""Tables over one or two features, in which a value between two knots is shared between their cells."""

import math

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.compile import inlined, kernel

# In place of the second feature of a table that has only one.
NO_FEATURE = -1


@inlined
def _corner(first: float, second: float, width: int, corner: int) -> tuple[int, float]:
    """One of the four cells around a pair of positions, and its share by bilinear interpolation."""
    down = first - int(first)
    across = second - int(second)
    share = (down if corner >> 1 else 1 - down) * (across if corner & 1 else 1 - across)
    return (int(first) + (corner >> 1)) * width + int(second) + (corner & 1), share


@kernel
def count_pairs(firsts: Floats, seconds: Floats, outcomes: Ints, counts: Floats) -> None:
    """Add the rows in which both positions are known to `counts`, which is (states, states, classes)."""
    cells = counts.reshape(-1, counts.shape[2])
    for row in range(len(outcomes)):
        for corner in range(0 if math.isnan(firsts[row] + seconds[row]) else 4):
            cell, share = _corner(firsts[row], seconds[row], counts.shape[1], corner)
            if share:
                cells[cell, outcomes[row]] += share


@kernel
def read_tables(positions: Floats, ends: Ints, arities: Ints, starts: Ints, cells: Floats) -> Floats:
    """(rows, tables, classes): each table at each row's positions, or zero if one of them is unknown.

    Table t is over the features ends[t], and its cells begin at starts[t].
    """
    values = np.zeros((len(positions), len(ends), cells.shape[1]))
    for row in range(len(positions)):
        for table in range(len(ends)):
            other = ends[table, 1]
            first = positions[row, ends[table, 0]]
            second = 0.0 if other == NO_FEATURE else positions[row, other]
            width = 1 if other == NO_FEATURE else arities[other]
            for corner in range(0 if math.isnan(first + second) else 4):
                cell, share = _corner(first, second, width, corner)
                for outcome in range(cells.shape[1] if share else 0):
                    values[row, table, outcome] += share * cells[starts[table] + cell, outcome]
    return values
