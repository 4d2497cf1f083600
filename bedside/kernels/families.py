"""Counting and scoring a family: a node of a blanket with its parents. None of it depends on the patient."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Bits, Floats, Ints
from bedside.kernels.blanket_moves import MAX_NODES, lowest, toggled
from bedside.kernels.compile import allocating, borrowing, inlined, kernel
from bedside.kernels.memo import Memo, remember
from bedside.kernels.scores import log_marginal

# A family whose table would be larger is not allowed. Cells are then numbered in 16 bits.
MAX_CELLS = 2**16
# Scores are multiples of 2⁻²⁴, so their sums are exact: a structure has one score by any route.
_STEPS_PER_NAT = 2.0**24
GRAPH_KEY = MAX_NODES


class Sample(NamedTuple):
    """The training rows, complete and discrete."""

    # (nodes, rows)
    states: NDArray[np.uint16]
    arities: Ints
    # (states, words): the rows in each state. Node n's first state is at starts[n].
    bits: Bits
    starts: Ints
    # Up to the number of rows plus the largest arity.
    log_factorials: Floats
    # Added to each class's log weight to undo subsampling by class. Zero if all rows were kept.
    offsets: Floats
    # Each family has a decision graph in place of a full table.
    is_local: bool
    # A combination of values that no row has takes the factor of a broader group.
    falls_back: bool


class Caches(NamedTuple):
    # A family's `score_neighbours`. With local structure also its graph, under GRAPH_KEY + node: the score,
    # and then each cell's feature, kind, child and counts.
    families: Memo
    # For the patient in hand.
    factors: Memo
    # Graphs are grown outside the search, so that it need not be compiled with them. When it lacks one it
    # leaves the key and parents here and stops short, to be run again. Otherwise the key is ABSENT.
    wanted: Ints
    # Scratch space for one factor: (2, words), (2, classes) and (3, 3 × classes).
    alike: Bits
    counts: Floats
    scratch_factors: Floats


@inlined
def _table_size(arities: Ints, node: int, parents: int) -> int:
    """The cells in a family's table, or some number past MAX_CELLS."""
    size = int(arities[node])
    while parents and size <= MAX_CELLS:
        size *= arities[lowest(parents)]
        parents &= parents - 1
    return size


@inlined
def _marginal_table(log_factorials: Floats, arity: int, rows: int) -> Floats:
    """`marginal_table` for a prior of 1, built from log factorials so that none is kept for each arity."""
    table = np.empty((2, rows + 1))
    for count in range(rows + 1):
        table[0, count] = log_factorials[count]
        table[1, count] = log_factorials[count + arity - 1] - log_factorials[arity - 1]
    return table


@kernel
def _number_cells(states: NDArray[np.uint16], arities: Ints, node: int, parents: int) -> NDArray[np.uint16]:
    """Each row's cell in the family's table. The node's state varies fastest, then its parents' in order."""
    cells: NDArray[np.uint16] = states[node].copy()
    stride = arities[node]
    while parents:
        parent = lowest(parents)
        parents &= parents - 1
        for row in range(len(cells)):
            cells[row] += states[parent, row] * np.uint16(stride)
        stride *= arities[parent]
    return cells


@kernel
def _count_cells(cells: NDArray[np.uint16], size: int, extra: NDArray[np.uint16], extra_arity: int) -> Ints:
    """The number of rows in each cell, crossed with one more variable unless its arity is 1."""
    counts = np.zeros(size * extra_arity, np.int64)
    stride = np.uint64(size if extra_arity > 1 else 0)
    for row in range(len(cells)):
        counts[cells[row] + extra[row] * stride] += 1
    return counts


@borrowing
def _table_score(counts: Ints, arity: int, table: Floats) -> float:
    """A family's K2 score: the sum of `log_marginal` over its parents' joint states."""
    score = 0.0
    for start in range(0, len(counts), arity):
        score += log_marginal(counts[start : start + arity], table)
    return score


@borrowing
def rounded(score: float) -> float:
    """The score to the nearest multiple of 2⁻²⁴."""
    return float(np.rint(score * _STEPS_PER_NAT)) / _STEPS_PER_NAT


@allocating
def score_neighbours(sample: Sample, memo: Memo, node: int, parents: int) -> int:
    """Store the node's K2 score with each other node's arc toggled, and return the offset in `memo`.

    The entry at the node's own index is its score with `parents` unchanged.
    """
    states = sample.states
    arities = sample.arities
    arity = arities[node]
    table = _marginal_table(sample.log_factorials, arity, states.shape[1])
    cells = _number_cells(states, arities, node, parents)
    scores = np.empty(len(arities))
    for tail in range(len(arities)):
        changed = parents if tail == node else toggled(node, parents, tail)
        size = _table_size(arities, node, changed)
        if size > MAX_CELLS or (changed == parents and tail != node):
            scores[tail] = -np.inf
            continue
        extra_arity = arities[tail] if changed > parents else 1
        numbered = _number_cells(states, arities, node, changed) if changed < parents else cells
        counts = _count_cells(numbered, size // extra_arity, states[tail], extra_arity)
        scores[tail] = rounded(_table_score(counts, arity, table))
    return remember(memo, node, parents, scores)
