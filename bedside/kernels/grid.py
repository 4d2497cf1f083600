"""Placing values between knots."""

import numpy as np

from bedside.arrays import Flags, Floats, Ints
from bedside.kernels.compile import inlined, kernel


@inlined
def knows_the_same(positions: Floats, row: int) -> bool:
    """Whether a row has just the features that the row before it has."""
    differs = False
    for feature in range(positions.shape[1]):
        differs |= np.isnan(positions[row, feature]) != np.isnan(positions[row - 1, feature])
    return not differs


@kernel
def locate(values: Floats, is_number: Flags, knots: Floats, starts: Ints, blank_states: Ints) -> Floats:
    """Overwrite (rows, features) of values with their positions. See `Grid` and `Bins` for the arguments."""
    previous = np.full(len(is_number), np.nan)
    for row in range(len(values)):
        for feature in range(len(is_number)):
            value = values[row, feature]
            # When one variable is varied, all the others repeat.
            if value == previous[feature]:
                values[row, feature] = values[row - 1, feature]
                continue
            previous[feature] = value
            if np.isnan(value):
                if blank_states[feature] >= 0:
                    values[row, feature] = blank_states[feature]
            elif is_number[feature]:
                first, last = starts[feature] + feature, starts[feature + 1] + feature
                below, span = first, last - first + 1
                while span > 1:
                    half = span // 2
                    below += half * (value >= knots[below + half])
                    span -= half
                values[row, feature] = below - first
                if below < last and value > knots[below]:
                    # Halved, so that the widest gap between two floats cannot overflow.
                    gap = knots[below + 1] / 2 - knots[below] / 2
                    values[row, feature] += (value / 2 - knots[below] / 2) / gap
    return values
