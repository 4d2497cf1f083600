"""Growing one tree of a boosted model, the best split first.

This is Newton boosting on the log loss (Friedman, Hastie and Tibshirani, 2000), with histograms.

A split moves only the rows that have its feature, and leaves their mean risk where it was. So having a value
says nothing in itself, and a patient of whom nothing is known keeps the base rate.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Flags, Floats, Ints
from bedside.kernels.compile import inlined, kernel

# The ridge on a split's step, in units of p(1 − p).
RIDGE = 0.25
# Each node tries this share of the features, and jitters each one's score by up to so many standard errors.
# Trees that differ then average out each other's chance findings.
_FEATURE_SHARE = 0.5
_SCORE_JITTER = 0.5
# Levels are put in order by their shrunk residuals. That fits noise too, by about this gain for each level.
_LEVEL_RIDGE = 1.0
_LEVEL_COST = 0.3
# A split whose gain is only this takes half a step, since chance gives as much.
_WEAK_GAIN = 3.0


class Rows(NamedTuple):
    # (features, rows). A blank is the state after the feature's last.
    states: NDArray[np.uint16]
    arities: Ints
    # A feature with ordered states is cut after one in every `strides`; a category's stride is zero.
    strides: Ints
    outcomes: Ints
    # (rows, outputs): the log odds so far. Two classes have one output, and more have one each.
    scores: Floats


class Tree(NamedTuple):
    """The splits, in the order in which they were made."""

    features: Ints
    # (splits, most states): whether each state goes right.
    sides: Flags
    # (splits, 2): the split on the left and on the right, or 0 for a leaf.
    children: Ints
    # The share of the rows, by their variance, that went right.
    shares: Floats
    # (splits, 2, outputs): what each side adds to the scores.
    steps: Floats
    gains: Floats


@kernel
def _gradients(rows: Rows) -> Floats:
    """(rows, 2 × outputs): each output's residual y − p, then each one's variance p(1 − p).

    They are the gradient of the log likelihood, and the diagonal of its negative Hessian.
    """
    scores = rows.scores
    outputs = rows.scores.shape[1]
    gradients = np.empty((len(scores), 2 * outputs))
    for row in range(len(scores)):
        total = 1.0 if outputs == 1 else 0.0
        for output in range(outputs):
            gradients[row, output] = np.exp(min(max(scores[row, output], -30.0), 30.0))
            total += gradients[row, output]
        for output in range(outputs):
            risk = gradients[row, output] / total
            gradients[row, output] = (rows.outcomes[row] == output + (outputs == 1)) - risk
            gradients[row, outputs + output] = risk * (1 - risk) + 1e-12
    return gradients


@inlined
def _histogram(
    states: NDArray[np.uint16], members: NDArray[np.uint32], gradients: Floats, sums: Floats
) -> None:
    """Add the members' gradients to `sums`, by state. `gradients` are in the members' order."""
    if gradients.shape[1] == 2:
        pairs = gradients.view(np.complex128).ravel()
        totals = sums.view(np.complex128).ravel()
        for place in range(len(members)):
            totals[states[members[place]]] += pairs[place]
    else:
        for place in range(len(members)):
            state = states[members[place]]
            for part in range(gradients.shape[1]):
                sums[state, part] += gradients[place, part]


@inlined
def _centred_residual(left: Floats, total: Floats, output: int) -> tuple[float, float]:
    """A split's score U, the left side's residual less its share of the total, and Var(U) plus the ridge.

    The split's gain is the score statistic U² / Var(U), and its Newton step is U / Var(U).
    """
    variance = len(total) // 2 + output
    share = left[variance] / total[variance]
    return left[output] - share * total[output], left[variance] * (1 - share) + RIDGE


@kernel
def _best_cut(sums: Floats, stride: int, draw: float, order: Ints, sides: Floats) -> tuple[float, int]:
    """The highest gain, and how many states of `order` go left. `sides` is room for two rows of `sums`."""
    left = sides[0]
    total = sides[1]
    outputs = sums.shape[1] // 2
    sides[:] = 0
    seen = 0
    for state in range(len(sums)):
        order[state] = state
        seen += sums[state, outputs] > 0
        for part in range(2 * outputs):
            total[part] += sums[state, part]
    if seen < 2:
        return 0.0, 0
    if not stride:
        output = int(draw * outputs)
        rates = np.empty(len(sums))
        for state in range(len(sums)):
            residual = _centred_residual(sums[state], total, output)[0]
            rates[state] = residual / (sums[state, outputs + output] + _LEVEL_RIDGE)
        for place, state in enumerate(np.argsort(rates)):
            order[place] = state
    best = 0.0
    count = 0
    tried = int(draw * stride)
    passed = 0
    for place in range(len(sums) - 1):
        passed += sums[order[place], outputs] > 0
        for part in range(2 * outputs):
            left[part] += sums[order[place], part]
        if place == tried:
            tried += max(stride, 1)
            gain = 0.0
            for output in range(outputs if 0 < passed < seen else 0):
                residual, variance = _centred_residual(left, total, output)
                gain += residual**2 / variance
            if gain > best:
                best = gain
                count = place + 1
    return (best if stride else max(best - _LEVEL_COST * (seen - 2), best / 20)), count


@kernel
def _best_split(
    rows: Rows,
    members: NDArray[np.uint32],
    gradients: Floats,
    random: np.random.Generator,
    sides: Flags,
    totals: Floats,
) -> tuple[float, int]:
    """The chosen split's gain, or zero, and its feature. Sets `sides`, and each side's sums."""
    width = gradients.shape[1]
    sums = np.empty((len(sides) + 1, width))
    order = np.empty(len(sides), np.int64)
    scratch = np.empty((2, width))
    best = 0.0
    best_gain = 0.0
    chosen = 0
    always_tried = int(random.random() * len(rows.arities))
    for feature, arity in enumerate(rows.arities):
        if random.random() > _FEATURE_SHARE and feature != always_tried:
            continue
        sums[: arity + 1] = 0
        _histogram(rows.states[feature], members, gradients, sums)
        gain, count = _best_cut(sums[:arity], rows.strides[feature], random.random(), order, scratch)
        score = max(np.sqrt(gain) + _SCORE_JITTER * (2 * random.random() - 1), 1e-3)
        if count and score > best:
            best = score
            best_gain = gain
            chosen = feature
            totals[:] = 0
            for place in range(arity):
                sides[order[place]] = place >= count
                for part in range(width):
                    totals[int(place >= count), part] += sums[order[place], part]
    return best_gain, chosen


@kernel
def _apply_split(
    rows: Rows,
    tree: Tree,
    split: int,
    members: NDArray[np.uint32],
    gradients: Floats,
    random: np.random.Generator,
) -> int:
    """The number of members that go left. Also brings those to the front, and updates all their scores."""
    states = rows.states[tree.features[split]]
    blank = rows.arities[tree.features[split]]
    scores = rows.scores
    sides = tree.sides[split]
    steps = tree.steps[split]
    share = tree.shares[split]
    right_members = np.empty_like(members)
    right_gradients = np.empty_like(gradients)
    lefts = 0
    rights = 0
    for place in range(len(members)):
        row = members[place]
        if states[row] == blank:
            # It still counts in the splits below, on one side or the other.
            side = int(random.random() < share)
        else:
            side = int(sides[states[row]])
            for output in range(scores.shape[1]):
                scores[row, output] += steps[side, output]
        # Writing to both sides is quicker than a branch that cannot be foreseen.
        members[lefts] = right_members[rights] = row
        for part in range(gradients.shape[1]):
            gradients[lefts, part] = right_gradients[rights, part] = gradients[place, part]
        lefts = lefts + 1 - side
        rights = rights + side
    for place in range(rights):
        members[lefts + place] = right_members[place]
        for part in range(gradients.shape[1]):
            gradients[lefts + place, part] = right_gradients[place, part]
    return lefts


@inlined
def _set_steps(tree: Tree, split: int, totals: Floats, gain: float, learning_rate: float) -> None:
    outputs = tree.steps.shape[2]
    total = totals[0] + totals[1]
    tree.shares[split] = totals[1, outputs:].sum() / total[outputs:].sum()
    tree.gains[split] = gain
    apparent = 0.0
    for output in range(outputs):
        residual, variance = _centred_residual(totals[0], total, output)
        apparent += residual**2 / variance
    # The step shrinks by as much as the gain was cut for ordering the levels, and again if the gain is weak.
    learning_rate *= gain / max(apparent, gain) * gain / (gain + _WEAK_GAIN)
    for output in range(outputs):
        residual, variance = _centred_residual(totals[0], total, output)
        difference = learning_rate * residual / variance
        left = totals[0, outputs + output] / total[outputs + output]
        tree.steps[split, 0, output] += difference * (1 - left)
        tree.steps[split, 1, output] -= difference * left


@kernel
def grow_tree(rows: Rows, tree: Tree, learning_rate: float, random: np.random.Generator) -> int:
    """The number of splits made. Also fills `tree`, which starts as zeros, and updates the rows' scores."""
    gradients = _gradients(rows)
    members = np.arange(len(rows.outcomes)).astype(np.uint32)
    max_splits = len(tree.features)
    outputs = rows.scores.shape[1]
    # Steps that keep the mean risk do so only nearly. The first split also corrects the intercept.
    for output in range(outputs):
        intercept_step = gradients[:, output].sum() / (gradients[:, outputs + output].sum() + RIDGE)
        tree.steps[0, 0, output] = tree.steps[0, 1, output] = learning_rate * intercept_step
    # Leaf 0 is the root, and split s makes leaves 2s + 1 and 2s + 2. Each has its members and best split.
    leaves = 2 * max_splits + 1
    starts, ends, features = np.zeros((3, leaves), np.int64)
    gains = np.zeros(leaves)
    totals = np.empty((leaves, 2, 2 * outputs))
    sides = np.zeros((leaves, tree.sides.shape[1]), np.bool_)
    ends[0] = len(members)
    for split in range(max_splits):
        for leaf in range(max(0, 2 * split - 1), 2 * split + 1):
            span = slice(starts[leaf], ends[leaf])
            gains[leaf], features[leaf] = _best_split(
                rows, members[span], gradients[span], random, sides[leaf], totals[leaf]
            )
        leaf = int(gains.argmax())
        if not gains[leaf]:
            return split
        gain = gains[leaf]
        gains[leaf] = 0
        tree.features[split] = features[leaf]
        for state in range(sides.shape[1]):
            tree.sides[split, state] = sides[leaf, state]
        if leaf:
            tree.children[(leaf - 1) // 2, (leaf - 1) % 2] = split
        _set_steps(tree, split, totals[leaf], gain, learning_rate)
        span = slice(starts[leaf], ends[leaf])
        middle = starts[leaf] + _apply_split(rows, tree, split, members[span], gradients[span], random)
        starts[2 * split + 1] = starts[leaf]
        ends[2 * split + 1] = middle
        starts[2 * split + 2] = middle
        ends[2 * split + 2] = ends[leaf]
    return max_splits
