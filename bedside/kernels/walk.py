"""Following states through a decision graph. States are indexed by feature."""

import numpy as np

from bedside.data import Ints, States
from bedside.kernels.compile import inlined, kernel
from bedside.kernels.graph import CHILD, FEATURE, KIND, branch_of


@inlined
def _next_cell(nodes: Ints, cell: int, states: States) -> int:
    """Zero from a leaf, or from a test of what is unknown."""
    feature = int(nodes[cell, FEATURE])
    child = int(nodes[cell, CHILD])
    if feature >= 0:
        child = child + branch_of(nodes[cell, KIND], states[feature]) if states[feature] >= 0 else 0
    return child


@kernel
def count_cells(nodes: Ints, states: States, outcomes: Ints, classes: int) -> Ints:
    """The class counts of the rows that pass through each cell."""
    counts = np.zeros((len(nodes), classes), np.int64)
    for row in range(len(states)):
        cell = 0
        own = states[row]
        while True:
            counts[cell, outcomes[row]] += 1
            cell = _next_cell(nodes, cell, own)
            if not cell:
                break
    return counts
