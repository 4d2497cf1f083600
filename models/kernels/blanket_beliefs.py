"""What one blanket says about one patient.

A belief holds each class's log weight, and then each weight's variance over the parameters' posterior.
It is a sum of factors of the same shape: one for the outcome's family, and one for each child's.
"""

import math

import numpy as np

from models.arrays import Floats, Ints
from models.kernels.bits import count_both
from models.kernels.blanket_moves import OUTCOME, lowest
from models.kernels.compile import inlined, kernel
from models.kernels.families import Sample
from models.kernels.memo import ABSENT, Memo, find, remember

# Added to each probability, which therefore is never 0 or 1.
_LEAST = 1e-12


@inlined
def _log_variance(parameter: float) -> float:
    """The variance of the log of a Gamma variable: trigamma, to two terms."""
    return (1 + 0.5 / parameter) / parameter


@kernel
def family_factor(sample: Sample, patient: Ints, node: int, parents: int) -> Floats:
    """Count the rows that share the patient's values of the family, in each class."""
    bits, starts, classes = sample.bits, sample.starts, sample.arities[OUTCOME]
    alike = np.empty((2, bits.shape[1]), np.uint64)
    alike[0] = ~np.uint64(0)
    others = parents & ~(1 << OUTCOME)
    while others:
        state = starts[lowest(others)] + patient[lowest(others)]
        others &= others - 1
        for word in range(bits.shape[1]):
            alike[0, word] &= bits[state, word]
    for word in range(bits.shape[1]):
        alike[1, word] = alike[0, word] & bits[starts[node] + patient[node], word]
    factor = np.empty(2 * classes)
    for outcome in range(classes):
        whole = count_both(alike[0], bits[outcome])
        if node == OUTCOME:
            # The denominator is the same for every class, so it drops out.
            factor[outcome], factor[classes + outcome] = math.log(whole + 1), _log_variance(whole + 1)
        else:
            part, whole = count_both(alike[1], bits[outcome]) + 1, whole + sample.arities[node]
            factor[outcome] = math.log(part / whole)
            factor[classes + outcome] = _log_variance(part) - _log_variance(whole)
    return factor


@inlined
def swap_factor(
    sample: Sample, factors: Memo, patient: Ints, node: int, before: int, after: int, belief: Floats
) -> None:
    """Bring a belief up to date with one node's new parents. `factors` holds this patient's alone."""
    for turn in range(2):
        parents, sign = (after, 1.0) if turn else (before, -1.0)
        if parents == 0 and node != OUTCOME:
            continue
        start = find(factors.slots, node, parents)
        if start == ABSENT:
            start = remember(factors, node, parents, family_factor(sample, patient, node, parents))
        for place in range(len(belief)):
            belief[place] += sign * factors.values[start + place]


@inlined
def normalise(belief: Floats, probabilities: Floats) -> None:
    top, total = -math.inf, 0.0
    for outcome in range(len(probabilities)):
        top = max(top, belief[outcome])
    for outcome in range(len(probabilities)):
        probabilities[outcome] = math.exp(belief[outcome] - top) + _LEAST
        total += probabilities[outcome]
    for outcome in range(len(probabilities)):
        probabilities[outcome] /= total
