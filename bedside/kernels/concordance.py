"""Counting ordered pairs without visiting each one."""

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.compile import kernel


@kernel
def weight_below(ranks: Ints, weights: Floats) -> Floats:
    """For each row, the weight of the rows before it that have a lower rank, and half that of the equal."""
    size = ranks.max() + 2
    # A Fenwick tree over the ranks.
    tree = np.zeros(size)
    equal = np.zeros(size)
    found = np.empty(len(ranks))
    for row in range(len(ranks)):
        total = equal[ranks[row]] / 2
        node = ranks[row]
        while node > 0:
            total += tree[node]
            node -= node & -node
        found[row] = total
        equal[ranks[row]] += weights[row]
        node = ranks[row] + 1
        while node < size:
            tree[node] += weights[row]
            node += node & -node
    return found
