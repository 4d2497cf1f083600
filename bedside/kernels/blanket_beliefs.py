"""One Markov blanket's prediction for one patient: P(z | parents) × Π P(child | its parents), normalised.

Probabilities are posterior means under a Dirichlet prior of 1. The unnormalised result is called a belief. It
holds three numbers for each class: the log weight as in the paper, which guides the search; the log weight
after any back-off to fewer parents; and the posterior variance of the latter. A belief is a sum of factors of
the same shape, one for the outcome's family and one for each child's.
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
_MIN_PROBABILITY = 1e-12
# The paper's factor is kept if its log odds are within this of the range that the rows support.
_LOG_ODDS_TOLERANCE = 0.45


@borrowing
def _count_in_table(
    sample: Sample, patient: Ints, node: int, parents: int, alike: Bits, counts: Floats
) -> None:
    """Fill `counts` by class: row 0 matches the patient in the whole family, and row 1 in the parents."""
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
    """Fill `counts` from the leaves that the patient reaches, and return whether the class affects them."""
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
def _total(counts: Floats, kind: int) -> float:
    total = 0.0
    for outcome in range(counts.shape[1]):
        total += counts[kind, outcome]
    return total


@borrowing
def _is_unseen(counts: Floats, node: int) -> bool:
    """Whether the factor would rest on the prior alone, which favours a rare class.

    A child whose parents' values nobody had needs no help: its factor is the same for every class.
    """
    return not _total(counts, any_int(0)) and (node == OUTCOME or _total(counts, any_int(1)) > 0)


@borrowing
def _count_with_back_off(
    sample: Sample, patient: Ints, node: int, parents: int, alike: Bits, counts: Floats
) -> None:
    """Fill `counts` after dropping parents, the most restrictive first, until some rows match the patient."""
    while parents & ~(1 << OUTCOME) and not _total(counts, any_int(0)):
        others = parents & ~(1 << OUTCOME)
        broadest = parents
        max_rows = -1.0
        while others:
            fewer = parents ^ (1 << lowest(others))
            others &= others - 1
            _count_in_table(sample, patient, node, fewer, alike, counts)
            if _total(counts, any_int(0)) > max_rows:
                broadest = fewer
                max_rows = _total(counts, any_int(0))
        parents = broadest
        _count_in_table(sample, patient, node, parents, alike, counts)
    if node != OUTCOME and not _total(counts, any_int(0)):
        # Nobody had this value at all, so it says nothing.
        for outcome in range(counts.shape[1]):
            counts[1, outcome] = 0.0


@borrowing
def _log_variance(parameter: float) -> float:
    """The variance of the log of a Gamma(a) variable: trigamma(a), to within 0.0002 for a of 1 or more.

    The asymptotic series is poor at 1, so it is taken at a + 1: trigamma(a) = 1/a² + trigamma(a + 1).
    """
    inverse = 1 / (parameter + 1)
    series = inverse * (1 + inverse * (1 / 2 + inverse * (1 / 6 - inverse * inverse / 30)))
    return 1 / (parameter * parameter) + series


@borrowing
def _fill_factor(counts: Floats, arity: int, node: int, factor: Floats) -> None:
    """Fill `factor` with each class's log posterior mean probability, followed by the variances of those."""
    classes = counts.shape[1]
    for outcome in range(classes):
        numerator = counts[0, outcome] + 1
        denominator = counts[1, outcome] + arity
        if node == OUTCOME:
            # The denominator is the same for every class, so it drops out.
            factor[outcome] = math.log(numerator)
            factor[classes + outcome] = _log_variance(numerator)
        else:
            factor[outcome] = math.log(numerator / denominator)
            factor[classes + outcome] = _log_variance(numerator) - _log_variance(denominator)


@borrowing
def _is_outside(weights: Floats, baseline: Floats, broader: Floats) -> bool:
    """Whether some two classes' log odds lie well outside the range from `baseline` to `broader`."""
    is_outside = False
    for first in range(len(weights)):
        for second in range(len(weights)):
            max_log_odds = max(baseline[first] - baseline[second], broader[first] - broader[second])
            is_outside |= weights[first] - weights[second] > max_log_odds + _LOG_ODDS_TOLERANCE
    return is_outside


@borrowing
def _compute_factor(sample: Sample, caches: Caches, patient: Ints, node: int, parents: int) -> int:
    """Compute one family's factor for the patient, and return its offset in `caches.factors`."""
    arity = sample.arities[node]
    classes = sample.arities[OUTCOME]
    alike = caches.alike
    counts = caches.counts
    factor = caches.scratch_factors[0]
    is_relevant = True
    start = find(caches.families.slots, GRAPH_KEY + node, parents) if sample.is_local else ABSENT
    if not sample.is_local:
        _count_in_table(sample, patient, node, parents, alike, counts)
    elif start != ABSENT:
        is_relevant = _count_in_graph(caches.families.values[start + 1 :], arity, patient, node, counts)
    else:
        caches.wanted[0] = GRAPH_KEY + node
        caches.wanted[1] = parents
        is_relevant = False
    for place in range(len(factor)):
        factor[place] = caches.scratch_factors[2, place] = 0.0
    if is_relevant:
        _fill_factor(counts, arity, node, factor[classes:])
        for outcome in range(classes):
            factor[outcome] = factor[classes + outcome]
    if is_relevant and sample.falls_back and _is_unseen(counts, node):
        broader = caches.scratch_factors[1]
        baseline = caches.scratch_factors[2]
        _count_with_back_off(sample, patient, node, parents, alike, counts)
        _fill_factor(counts, arity, node, broader)
        if node == OUTCOME:
            _count_in_table(sample, patient, node, any_int(0), alike, counts)
            _fill_factor(counts, arity, node, baseline)
        for place in range(2 * classes if _is_outside(factor[:classes], baseline, broader) else 0):
            factor[classes + place] = broader[place]
    return remember(caches.factors, node, parents, factor)


@inlined
def swap_factor(
    sample: Sample, caches: Caches, patient: Ints, node: int, before: int, after: int, belief: Floats
) -> None:
    """Bring a belief up to date with one node's new parents. `before` is ABSENT if it has no factor yet."""
    for is_addition in range(2):
        parents, sign = (after, 1.0) if is_addition else (before, -1.0)
        if parents == ABSENT or (parents == 0 and node != OUTCOME):
            continue
        start = find(caches.factors.slots, node, parents)
        if start == ABSENT:
            start = _compute_factor(sample, caches, patient, node, parents)
        for place in range(len(belief)):
            belief[place] += sign * caches.factors.values[start + place]


@borrowing
def normalise(belief: Floats, probabilities: Floats) -> None:
    """Fill `probabilities` with the softmax of the belief's first log weights."""
    top = -math.inf
    total = 0.0
    for outcome in range(len(probabilities)):
        top = max(top, belief[outcome])
    for outcome in range(len(probabilities)):
        probabilities[outcome] = (
            math.exp(belief[outcome] - top) if belief[outcome] < top else 1
        ) + _MIN_PROBABILITY
        total += probabilities[outcome]
    for outcome in range(len(probabilities)):
        probabilities[outcome] /= total
