"""Discretising values, interpolating them between knots, and indexing rows by state."""

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints, States
from bedside.kernels.compile import inlined, kernel


@kernel
def assign_states(
    values: Floats, columns: Ints, is_number: Flags, cuts: Floats, starts: Ints, blank_states: Ints
) -> States:
    """The state of each value, as (rows, features). See `Bins` for the arguments."""
    states = np.empty((len(values), len(columns)), np.int16)
    for row in range(len(values)):
        for feature in range(len(columns)):
            value = values[row, columns[feature]]
            if np.isnan(value):
                states[row, feature] = blank_states[feature]
            elif is_number[feature]:
                state = 0
                for cut in range(starts[feature], starts[feature + 1]):
                    state += value > cuts[cut]
                states[row, feature] = state
            else:
                states[row, feature] = value
    return states


@inlined
def has_same_blanks_as_previous(positions: Floats, row: int) -> bool:
    """Whether a row is blank in exactly the features in which the row before it is."""
    differs = False
    for feature in range(positions.shape[1]):
        differs |= np.isnan(positions[row, feature]) != np.isnan(positions[row - 1, feature])
    return not differs


@kernel
def locate(values: Floats, is_number: Flags, knots: Floats, starts: Ints, blank_states: Ints) -> Floats:
    """Each value's position among its feature's knots, by linear interpolation, written over `values`.

    See `Grid` and `Bins` for the arguments.
    """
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
                first = starts[feature] + feature
                last = starts[feature + 1] + feature
                below = first
                span = last - first + 1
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


@kernel
def index_rows(states: States, outcomes: Ints, starts: Ints, bounds: Ints) -> tuple[Bits, Bits, Bits]:
    """Bitsets of the rows in each state, of those known in each feature, and of those in each class.

    Each class keeps its rows' order.
    """
    features = states.shape[1]
    words = bounds[-1]
    tests = np.zeros((starts[-1], words), np.uint64)
    known = np.zeros((features, words), np.uint64)
    classes = np.zeros((len(bounds) - 1, words), np.uint64)
    placed = np.zeros(len(bounds) - 1, np.int64)
    for row, outcome in enumerate(outcomes):
        word = bounds[outcome] + placed[outcome] // 64
        bit = np.uint64(1) << np.uint64(placed[outcome] % 64)
        placed[outcome] += 1
        classes[outcome, word] |= bit
        for feature in range(features):
            if states[row, feature] >= 0:
                tests[starts[feature] + states[row, feature], word] |= bit
                known[feature, word] |= bit
    return tests, known, classes
