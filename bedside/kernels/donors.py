"""One pass of nearest-neighbour imputation."""

import numpy as np

from bedside.data import Flags, Floats
from bedside.kernels.compile import inlined, kernel

# Squared distances this close are a tie, which goes to the earlier donor.
_TIE = 1e-9


@inlined
def _squared_distance(first: float, second: float, scale: float) -> float:
    """The squared distance in one column. A category has no scale."""
    return ((first - second) * scale) ** 2 if scale > 0 else 1.0 * (first != second)


@kernel
def copy_from_nearest(
    values: Floats, gaps: Flags, donors: Floats, donor_gaps: Flags, scales: Floats, both_blank: Floats
) -> int:
    """Refill each blank in place from the nearest donor that had the column, and return how many changed.

    Shapes: values and gaps (rows, columns); donors and donor_gaps (columns, donors). `both_blank` is each
    column's extra squared distance between two rows that lack it.
    """
    columns, count = donors.shape
    distances = np.empty(count)
    penalties = np.empty(donors.shape)
    for column in range(columns):
        for donor in range(count):
            penalties[column, donor] = np.inf if donor_gaps[column, donor] else 0.0
    without_column = np.empty(count)
    changed = 0
    for row in range(len(values)):
        if not gaps[row].any():
            continue
        distances[:] = 0.0
        for column in range(columns):
            value = values[row, column]
            scale = scales[column]
            extra = both_blank[column] * gaps[row, column]
            for donor in range(count):
                distance = _squared_distance(value, donors[column, donor], scale)
                distances[donor] += distance + extra * donor_gaps[column, donor]
        for column in range(columns):
            if not gaps[row, column]:
                continue
            value = values[row, column]
            scale = scales[column]
            for donor in range(count):
                own = _squared_distance(value, donors[column, donor], scale)
                without_column[donor] = distances[donor] - own + penalties[column, donor]
            nearest = 0
            min_distance = np.inf
            for donor in range(count):
                if without_column[donor] < min_distance:
                    nearest = donor
                    min_distance = without_column[donor] - _TIE
            changed += donors[column, nearest] != value
            values[row, column] = donors[column, nearest]
    return changed
