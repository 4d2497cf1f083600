"""What one blanket says about one patient.

A belief holds three numbers for each class: its log weight as the paper has it, which steers the search; the
same after any falling back on broader groups; and that one's variance over the parameters' posterior.
It is a sum of factors of the same shape: one for the outcome's family, and one for each child's.
"""

import math

import numpy as np

from bedside.data import Bits, Floats, Ints
from bedside.kernels.bits import count_both
from bedside.kernels.blanket_moves import OUTCOME, any_int, lowest
from bedside.kernels.compile import borrowing, inlined
from bedside.kernels.families import GRAPH_KEY, Caches, Sample
from bedside.kernels.graph import CHILD, FEATURE, KIND, branch_of
from bedside.kernels.memo import ABSENT, find, remember

# Added to each probability, which therefore is never 0 or 1.
_LEAST = 1e-12
# In log odds. Within this of what the rows support, the paper's prior does no harm, and stands.
_LEEWAY = 0.45


@borrowing
def _count_in_table(
    sample: Sample, patient: Ints, node: int, parents: int, alike: Bits, counts: Floats
) -> None:
    """For each class, the rows that share the patient's values of the whole family, and of the parents."""
    bits = sample.bits
    starts = sample.starts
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
    width = CHILD + 1 + arity
    first_leaf = 0
    differs = node == OUTCOME
    for outcome in range(counts.shape[1]):
        cell = 0
        while graph[cell + CHILD]:
            feature = int(graph[cell + FEATURE])
            child = int(graph[cell + CHILD])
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
def _rows(counts: Floats, kind: int) -> float:
    total = 0.0
    for outcome in range(counts.shape[1]):
        total += counts[kind, outcome]
    return total


@borrowing
def _is_unseen(counts: Floats, node: int) -> bool:
    """Whether the factor would rest on the prior alone, which favours a rare class.

    A child whose parents' values nobody had needs no help: its factor is the same for every class.
    """
    return not _rows(counts, any_int(0)) and (node == OUTCOME or _rows(counts, any_int(1)) > 0)


@borrowing
def _count_in_broader(
    sample: Sample, patient: Ints, node: int, parents: int, alike: Bits, counts: Floats
) -> None:
    """Drop the parent that rules out the most rows, again and again, until some rows are like the patient."""
    while parents & ~(1 << OUTCOME) and not _rows(counts, any_int(0)):
        others = parents & ~(1 << OUTCOME)
        broadest = parents
        most = -1.0
        while others:
            fewer = parents ^ (1 << lowest(others))
            others &= others - 1
            _count_in_table(sample, patient, node, fewer, alike, counts)
            if _rows(counts, any_int(0)) > most:
                broadest = fewer
                most = _rows(counts, any_int(0))
        parents = broadest
        _count_in_table(sample, patient, node, parents, alike, counts)
    if node != OUTCOME and not _rows(counts, any_int(0)):
        # Nobody had this value at all, so it says nothing.
        for outcome in range(counts.shape[1]):
            counts[1, outcome] = 0.0


@borrowing
def _log_variance(parameter: float) -> float:
    """The variance of the log of a Gamma variable: trigamma, to two terms."""
    return (1 + 0.5 / parameter) / parameter


@borrowing
def _weigh(counts: Floats, arity: int, node: int, factor: Floats) -> None:
    """Each class's log weight, and then its variance."""
    classes = counts.shape[1]
    for outcome in range(classes):
        part = counts[0, outcome] + 1
        whole = counts[1, outcome] + arity
        if node == OUTCOME:
            # The denominator is the same for every class, so it drops out.
            factor[outcome] = math.log(part)
            factor[classes + outcome] = _log_variance(part)
        else:
            factor[outcome] = math.log(part / whole)
            factor[classes + outcome] = _log_variance(part) - _log_variance(whole)


@borrowing
def _strays(weights: Floats, nothing: Floats, broader: Floats) -> bool:
    """Whether some two classes' odds lie well outside those between knowing nothing and the broader group."""
    strays = False
    for first in range(len(weights)):
        for second in range(len(weights)):
            most = max(nothing[first] - nothing[second], broader[first] - broader[second])
            strays |= weights[first] - weights[second] > most + _LEEWAY
    return strays


@borrowing
def _work_out_factor(sample: Sample, caches: Caches, patient: Ints, node: int, parents: int) -> int:
    arity = sample.arities[node]
    classes = sample.arities[OUTCOME]
    alike = caches.alike
    counts = caches.counts
    factor = caches.spare_factors[0]
    matters = True
    start = find(caches.families.slots, GRAPH_KEY + node, parents) if sample.is_local else ABSENT
    if not sample.is_local:
        _count_in_table(sample, patient, node, parents, alike, counts)
    elif start != ABSENT:
        matters = _count_in_graph(caches.families.values[start + 1 :], arity, patient, node, counts)
    else:
        caches.wanted[0] = GRAPH_KEY + node
        caches.wanted[1] = parents
        matters = False
    for place in range(len(factor)):
        factor[place] = caches.spare_factors[2, place] = 0.0
    if matters:
        _weigh(counts, arity, node, factor[classes:])
        for outcome in range(classes):
            factor[outcome] = factor[classes + outcome]
    if matters and sample.falls_back and _is_unseen(counts, node):
        broader = caches.spare_factors[1]
        nothing = caches.spare_factors[2]
        _count_in_broader(sample, patient, node, parents, alike, counts)
        _weigh(counts, arity, node, broader)
        if node == OUTCOME:
            _count_in_table(sample, patient, node, any_int(0), alike, counts)
            _weigh(counts, arity, node, nothing)
        for place in range(2 * classes if _strays(factor[:classes], nothing, broader) else 0):
            factor[classes + place] = broader[place]
    return remember(caches.factors, node, parents, factor)


@inlined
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
    top = -math.inf
    total = 0.0
    for outcome in range(len(probabilities)):
        top = max(top, belief[outcome])
    for outcome in range(len(probabilities)):
        probabilities[outcome] = (math.exp(belief[outcome] - top) if belief[outcome] < top else 1) + _LEAST
        total += probabilities[outcome]
    for outcome in range(len(probabilities)):
        probabilities[outcome] /= total
