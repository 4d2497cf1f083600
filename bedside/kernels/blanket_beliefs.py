"""What one blanket says about one patient.

A belief holds each class's log weight, and then each weight's variance over the parameters' posterior.
It is a sum of factors of the same shape: one for the outcome's family, and one for each child's.
"""

import math

import numpy as np

from bedside.arrays import Bits, Floats, Ints
from bedside.kernels.bits import count_both
from bedside.kernels.blanket_moves import OUTCOME, lowest
from bedside.kernels.borrowing import allocating, borrowing
from bedside.kernels.families import GRAPH_KEY, Caches, Sample
from bedside.kernels.graph import CHILD, FEATURE, KIND, branch_of
from bedside.kernels.memo import ABSENT, find, remember

# Added to each probability, which therefore is never 0 or 1.
_LEAST = 1e-12


@borrowing
def _count_in_table(
    sample: Sample, patient: Ints, node: int, parents: int, alike: Bits, counts: Floats
) -> None:
    """For each class, the rows that share the patient's values of the whole family, and of the parents."""
    bits, starts = sample.bits, sample.starts
    for word in range(bits.shape[1]):
        alike[0, word] = ~np.uint64(0)
    others = parents & ~(1 << OUTCOME)
    while others:
        state = starts[lowest(others)] + patient[lowest(others)]
        others &= others - 1
        for word in range(bits.shape[1]):
            alike[0, word] &= bits[state, word]
    state = starts[node] + patient[node]
    for word in range(bits.shape[1]):
        alike[1, word] = alike[0, word] & bits[state, word]
    for outcome in range(counts.shape[1]):
        counts[1, outcome] = count_both(alike[0], bits[outcome])
        counts[0, outcome] = counts[1, outcome] if node == OUTCOME else count_both(alike[1], bits[outcome])


@borrowing
def _count_in_graph(graph: Floats, arity: int, patient: Ints, node: int, counts: Floats) -> bool:
    """The same, in the leaf that the patient reaches under each class. False if that is always one leaf."""
    width, first_leaf, differs = CHILD + 1 + arity, 0, node == OUTCOME
    for outcome in range(counts.shape[1]):
        cell = 0
        while graph[cell + CHILD]:
            feature, child = int(graph[cell + FEATURE]), int(graph[cell + CHILD])
            if feature >= 0:
                child += branch_of(
                    int(graph[cell + KIND]), outcome if feature == OUTCOME else patient[feature]
                )
            cell = child * width
        first_leaf = first_leaf if outcome else cell
        differs |= cell != first_leaf
        counts[0, outcome] = graph[cell + CHILD + 1 + (outcome if node == OUTCOME else patient[node])]
        counts[1, outcome] = 0.0
        for state in range(arity):
            counts[1, outcome] += graph[cell + CHILD + 1 + state]
    return differs


@borrowing
def _log_variance(parameter: float) -> float:
    """The variance of the log of a Gamma variable: trigamma, to two terms."""
    return (1 + 0.5 / parameter) / parameter


@allocating
def _work_out_factor(sample: Sample, caches: Caches, patient: Ints, node: int, parents: int) -> int:
    arity, classes = sample.arities[node], sample.arities[OUTCOME]
    counts, factor, matters = np.empty((2, classes)), np.empty(2 * classes), True
    start = find(caches.families.slots, GRAPH_KEY + node, parents) if sample.is_local else ABSENT
    if not sample.is_local:
        _count_in_table(
            sample, patient, node, parents, np.empty((2, sample.bits.shape[1]), np.uint64), counts
        )
    elif start != ABSENT:
        matters = _count_in_graph(caches.families.values[start + 1 :], arity, patient, node, counts)
    else:
        caches.wanted[0], caches.wanted[1], matters = GRAPH_KEY + node, parents, False
    for outcome in range(classes):
        part, whole = counts[0, outcome] + 1, counts[1, outcome] + arity
        if not matters:
            factor[outcome] = factor[classes + outcome] = 0.0
        elif node == OUTCOME:
            # The denominator is the same for every class, so it drops out.
            factor[outcome], factor[classes + outcome] = math.log(part), _log_variance(part)
        else:
            factor[outcome] = math.log(part / whole)
            factor[classes + outcome] = _log_variance(part) - _log_variance(whole)
    return remember(caches.factors, node, parents, factor)


@borrowing
def swap_factor(
    sample: Sample, caches: Caches, patient: Ints, node: int, before: int, after: int, belief: Floats
) -> None:
    """Bring a belief up to date with one node's new parents. `before` is ABSENT if it has no factor yet."""
    for turn in range(2):
        parents, sign = (after, 1.0) if turn else (before, -1.0)
        if parents == ABSENT or (parents == 0 and node != OUTCOME):
            continue
        start = find(caches.factors.slots, node, parents)
        if start == ABSENT:
            start = _work_out_factor(sample, caches, patient, node, parents)
        for place in range(len(belief)):
            belief[place] += sign * caches.factors.values[start + place]


@borrowing
def normalise(belief: Floats, probabilities: Floats) -> None:
    top, total = -math.inf, 0.0
    for outcome in range(len(probabilities)):
        top = max(top, belief[outcome])
    for outcome in range(len(probabilities)):
        probabilities[outcome] = math.exp(belief[outcome] - top) + _LEAST
        total += probabilities[outcome]
    for outcome in range(len(probabilities)):
        probabilities[outcome] /= total
