"""What one blanket says about one patient.

A belief is (2, classes): each class's log weight, and that weight's variance over the parameters' posterior.
"""

import math

from models.arrays import Floats, Ints
from models.kernels.blanket_moves import OUTCOME, lowest
from models.kernels.compile import inlined, kernel
from models.kernels.families import Sample, family_table
from models.kernels.memo import ABSENT, Memo, find, remember

# Added to each probability, which therefore is never 0 or 1.
_LEAST = 1e-12


@kernel
def add_factor(
    sample: Sample, memo: Memo, patient: Ints, node: int, parents: int, sign: float, belief: Floats
) -> None:
    """Add one family's part to a belief, or take it away."""
    start = find(memo.slots, node, parents)
    if start == ABSENT:
        start = remember(memo, node, parents, family_table(sample, node, parents))
    arity, classes = sample.arities[node], sample.arities[OUTCOME]
    # A child's first parent is the outcome, so the classes' rows lie side by side.
    step = 0 if node == OUTCOME else arity + 1
    stride = arity + 1 if node == OUTCOME else step * classes
    others = parents & ~(1 << OUTCOME)
    while others:
        start += patient[lowest(others)] * stride
        stride *= sample.arities[lowest(others)]
        others &= others - 1
    for outcome in range(classes):
        row = start + outcome * step
        part, whole = memo.values[row + (patient[node] if step else outcome)], memo.values[row + arity]
        belief[0, outcome] += sign * math.log(part / whole)
        # Trigamma, to two terms. In the outcome's own table the sum is common to all classes.
        variance = (1 + 0.5 / part) / part - ((1 + 0.5 / whole) / whole if step else 0.0)
        belief[1, outcome] += sign * variance


@kernel
def predict(
    sample: Sample, memo: Memo, patient: Ints, structures: Ints, beliefs: Floats, source: int, target: int
) -> None:
    """Work out the target structure's belief from the source's: a move changes one factor, or two."""
    for outcome in range(beliefs.shape[2]):
        for part in range(2):
            beliefs[target, part, outcome] = beliefs[source, part, outcome]
    for node in range(len(patient)):
        if structures[source, node] == structures[target, node]:
            continue
        for member, sign in ((source, -1.0), (target, 1.0)):
            if node == OUTCOME or structures[member, node]:
                add_factor(sample, memo, patient, node, structures[member, node], sign, beliefs[target])


@inlined
def normalise(log_weights: Floats, probabilities: Floats) -> None:
    top, total = -math.inf, 0.0
    for log_weight in log_weights:
        top = max(top, log_weight)
    for outcome in range(len(probabilities)):
        probabilities[outcome] = math.exp(log_weights[outcome] - top) + _LEAST
        total += probabilities[outcome]
    for outcome in range(len(probabilities)):
        probabilities[outcome] /= total
