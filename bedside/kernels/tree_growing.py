"""Growing one tree of a boosted model, the best split first.

This is Newton boosting on the log loss (Friedman, Hastie and Tibshirani, 2000), with histograms.

A split moves only the rows that have its feature, and leaves their mean risk where it was. So having a value
says nothing in itself, and a patient of whom nothing is known keeps the base rate.

Every draw follows from the tree's seed, the node's place, and the feature or row that it is for. So a small
change in the rows leaves the other draws as they were.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Flags, Floats, Ints
from bedside.kernels.compile import inlined, kernel
from bedside.kernels.hashing import random_bits, random_fraction

# Each node tries this share of the features, and jitters each one's score by up to so many standard errors.
# Trees that differ then average out each other's chance findings.
_FEATURE_SHARE = 0.35
_SCORE_JITTER = 1.0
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
    # How many of a feature's states are in order. A state for a blank that is a finding comes after them.
    ordered: Ints
    # 1 or −1 if the only output may not fall, or not rise, along those states; otherwise 0.
    directions: Ints
    outcomes: Ints
    keys: Ints
    # What each row counts for.
    weight: float
    # (rows, outputs): the log odds so far. Two classes have one output, and more have one each.
    scores: Floats


class Settings(NamedTuple):
    learning_rate: float
    # The ridge on a split's step, as a number of patients whose p(1 − p) is the mean.
    ridge: float
    max_splits: int


class Tree(NamedTuple):
    """The splits of a tree, or of several in a row, in the order in which they were made."""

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
            gradients[row, output] = rows.weight * ((rows.outcomes[row] == output + (outputs == 1)) - risk)
            gradients[row, outputs + output] = rows.weight * (risk * (1 - risk) + 1e-12)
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
def _centred_residual(left: Floats, total: Floats, output: int, ridge: float) -> tuple[float, float]:
    """A split's score U, the left side's residual less its share of the total, and Var(U) plus the ridge.

    The split's gain is the score statistic U² / Var(U), and its Newton step is U / Var(U).
    """
    variance = len(total) // 2 + output
    share = left[variance] / total[variance]
    return left[output] - share * total[output], left[variance] * (1 - share) + ridge


@kernel
def _best_cut(
    sums: Floats,
    stride: int,
    direction: int,
    ordered: int,
    ridge: float,
    draw: float,
    order: Ints,
    sides: Floats,
) -> tuple[float, int]:
    """The highest gain, and how many states of `order` go left. `sides` is room for two rows of `sums`.

    A cut among the `ordered` states gains nothing if it goes against their direction.
    """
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
            residual = _centred_residual(sums[state], total, output, ridge)[0]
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
                residual, variance = _centred_residual(left, total, output, ridge)
                if direction * residual <= 0 or place + 1 >= ordered:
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
    ridge: float,
    seed: int,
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
    always_tried = int(random_fraction(seed, 0) * len(rows.arities))
    for feature, arity in enumerate(rows.arities):
        feature_seed = random_bits(seed, feature + 1)
        if random_fraction(feature_seed, 1) > _FEATURE_SHARE and feature != always_tried:
            continue
        sums[: arity + 1] = 0
        _histogram(rows.states[feature], members, gradients, sums)
        gain, count = _best_cut(
            sums[:arity],
            rows.strides[feature],
            rows.directions[feature],
            rows.ordered[feature],
            ridge,
            random_fraction(feature_seed, 2),
            order,
            scratch,
        )
        score = max(np.sqrt(gain) + _SCORE_JITTER * (2 * random_fraction(feature_seed, 3) - 1), 1e-3)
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
    seed: int,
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
            side = int(random_fraction(seed, rows.keys[row]) < share)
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
def _set_steps(
    tree: Tree, split: int, totals: Floats, gain: float, learning_rate: float, ridge: float, room: Floats
) -> None:
    """Set a split's steps. Neither goes below `room[0]` or above `room[1]`."""
    outputs = tree.steps.shape[2]
    total = totals[0] + totals[1]
    tree.shares[split] = totals[1, outputs:].sum() / total[outputs:].sum()
    tree.gains[split] = gain
    apparent = 0.0
    for output in range(outputs):
        residual, variance = _centred_residual(totals[0], total, output, ridge)
        apparent += residual**2 / variance
    # The step shrinks by as much as the gain was cut for ordering the levels, and again if the gain is weak.
    learning_rate *= gain / max(apparent, gain) * gain / (gain + _WEAK_GAIN)
    for output in range(outputs):
        residual, variance = _centred_residual(totals[0], total, output, ridge)
        difference = learning_rate * residual / variance
        left = totals[0, outputs + output] / total[outputs + output]
        # Both steps are cut in proportion, which keeps the mean risk.
        lowest = max(room[0] / (1 - left), -room[1] / left)
        highest = min(room[1] / (1 - left), -room[0] / left)
        difference = min(max(difference, lowest), highest)
        tree.steps[split, 0, output] += difference * (1 - left)
        tree.steps[split, 1, output] -= difference * left


@inlined
def _pass_on_room(rows: Rows, tree: Tree, split: int, room: Floats, below: Floats) -> None:
    """Set how far the output may still fall and rise on each side of a split.

    Below a split that has a direction, neither side may pass the middle of the two. So every leaf of one side
    stays under every leaf of the other.
    """
    feature = tree.features[split]
    for side in range(2):
        below[side, 0] = min(room[0] - tree.steps[split, side, 0], 0.0)
        below[side, 1] = max(room[1] - tree.steps[split, side, 0], 0.0)
    if rows.directions[feature] and tree.sides[split, rows.ordered[feature] - 1]:
        half = abs(tree.steps[split, 1, 0] - tree.steps[split, 0, 0]) / 2
        lower = int(rows.directions[feature] < 0)
        below[lower, 1] = half
        below[1 - lower, 0] = -half


@kernel
def _grow_tree(rows: Rows, tree: Tree, settings: Settings, seed: int) -> int:
    """The number of splits made. Also fills `tree`, which starts as zeros, and updates the rows' scores."""
    gradients = _gradients(rows)
    members = np.arange(len(rows.outcomes)).astype(np.uint32)
    max_splits = settings.max_splits
    outputs = rows.scores.shape[1]
    ridge = settings.ridge * gradients[:, outputs:].mean() / rows.weight
    # Steps that keep the mean risk do so only nearly. The first split also corrects the intercept.
    for output in range(outputs):
        intercept_step = gradients[:, output].sum() / (gradients[:, outputs + output].sum() + ridge)
        tree.steps[0, 0, output] = tree.steps[0, 1, output] = settings.learning_rate * intercept_step
    # Leaf 0 is the root, and split s makes leaves 2s + 1 and 2s + 2. Each has its members and best split.
    leaves = 2 * max_splits + 1
    starts, ends, features, seeds = np.zeros((4, leaves), np.int64)
    gains = np.zeros(leaves)
    totals = np.empty((leaves, 2, 2 * outputs))
    sides = np.zeros((leaves, tree.sides.shape[1]), np.bool_)
    rooms = np.empty((leaves, 2))
    rooms[0, 0] = -np.inf
    rooms[0, 1] = np.inf
    ends[0] = len(members)
    seeds[0] = random_bits(seed, 1)
    for split in range(max_splits):
        for leaf in range(max(0, 2 * split - 1), 2 * split + 1):
            span = slice(starts[leaf], ends[leaf])
            gains[leaf], features[leaf] = _best_split(
                rows, members[span], gradients[span], ridge, seeds[leaf], sides[leaf], totals[leaf]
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
        _set_steps(tree, split, totals[leaf], gain, settings.learning_rate, ridge, rooms[leaf])
        _pass_on_room(rows, tree, split, rooms[leaf], rooms[2 * split + 1 : 2 * split + 3])
        for side in range(2):
            seeds[2 * split + 1 + side] = random_bits(seeds[leaf], -1 - side)
        span = slice(starts[leaf], ends[leaf])
        middle = starts[leaf] + _apply_split(rows, tree, split, members[span], gradients[span], seeds[leaf])
        starts[2 * split + 1] = starts[leaf]
        ends[2 * split + 1] = middle
        starts[2 * split + 2] = middle
        ends[2 * split + 2] = ends[leaf]
    return max_splits


@kernel
def grow_trees(rows: Rows, room: Tree, settings: Settings, seeds: Ints) -> Ints:
    """The number of splits of a tree for each seed. Also fills `room` with them, one tree after another."""
    sizes = np.zeros(len(seeds), np.int64)
    start = 0
    for place, seed in enumerate(seeds):
        tree = Tree(
            room.features[start:],
            room.sides[start:],
            room.children[start:],
            room.shares[start:],
            room.steps[start:],
            room.gains[start:],
        )
        sizes[place] = _grow_tree(rows, tree, settings, seed)
        start += sizes[place]
    return sizes
