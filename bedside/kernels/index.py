"""Building a `RowIndex`."""

import numpy as np

from bedside.arrays import Bits, Ints, States
from bedside.kernels.compile import kernel


@kernel
def index_rows(states: States, outcomes: Ints, starts: Ints, bounds: Ints) -> tuple[Bits, Bits, Bits]:
    """The rows in each state, known in each feature, and of each class. Each class keeps its rows' order."""
    features, words = states.shape[1], bounds[-1]
    tests = np.zeros((starts[-1], words), np.uint64)
    known = np.zeros((features, words), np.uint64)
    classes = np.zeros((len(bounds) - 1, words), np.uint64)
    placed = np.zeros(len(bounds) - 1, np.int64)
    for row, outcome in enumerate(outcomes):
        word, bit = bounds[outcome] + placed[outcome] // 64, np.uint64(1) << np.uint64(placed[outcome] % 64)
        placed[outcome] += 1
        classes[outcome, word] |= bit
        for feature in range(features):
            if states[row, feature] >= 0:
                tests[starts[feature] + states[row, feature], word] |= bit
                known[feature, word] |= bit
    return tests, known, classes
