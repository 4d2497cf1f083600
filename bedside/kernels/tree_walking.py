"""Adding up boosted trees for a patient.

A number near a cut takes both sides of it, so the risk ramps. An unknown feature takes both
sides as the cohort did, and adds no step of its own.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Flags, Floats, Ints
from bedside.kernels.compile import borrowing, inlined, kernel

LEAF = -1
MAX_SPLITS = 23


class Trees(NamedTuple):
    """All the trees' splits. See `Tree`, but for how sides are held."""

    roots: Ints
    features: NDArray[np.int32]
    # An ordered feature's last state on the left; or for a category, −1 − where its levels begin in `sides`.
    cuts: NDArray[np.int32]
    # How many knots a split's ramp reaches beyond the two on either side of its cut.
    margins: NDArray[np.int32]
    sides: Flags
    children: NDArray[np.int32]
    shares: Floats
    steps: Floats


@inlined
def _share_going_right(trees: Trees, split: int, position: float) -> float:
    """From 0 to 1. It is a fraction for a number that lies on the split's ramp."""
    cut = trees.cuts[split]
    if cut < 0:
        return 1.0 if trees.sides[int(position) - 1 - cut] else 0.0
    margin = trees.margins[split]
    return float(min(max((position - cut + margin) / (1 + 2 * margin), 0.0), 1.0))


@borrowing
def _walk(
    trees: Trees,
    position: Floats,
    skipped: int,
    splits: Ints,
    weights: Floats,
    waiting: int,
    contributions: Floats,
) -> int:
    """Add to (features, outputs) `contributions` all that lies below the first `waiting` of `splits`.

    If `contributions` has one row, it takes the sum.
    Splits on the `skipped` feature are not entered. They end up first in `splits`, and are counted.
    """
    features = trees.features
    children = trees.children
    shares = trees.shares
    steps = trees.steps
    # Breadth first, since the next split is then known early, and several can be fetched from memory at once.
    place = 0
    left_over = 0
    while place < waiting:
        split = splits[place]
        weight = weights[place]
        feature = features[split]
        place = place + 1
        if feature == skipped:
            splits[left_over] = split
            weights[left_over] = weight
            left_over += 1
            continue
        right = shares[split]
        if not np.isnan(position[feature]):
            right = _share_going_right(trees, split, position[feature])
            for output in range(steps.shape[2]):
                step = (1 - right) * steps[split, 0, output] + right * steps[split, 1, output]
                contributions[min(feature, len(contributions) - 1), output] += weight * step
        splits[waiting] = children[split, 0]
        weights[waiting] = weight * (1 - right)
        waiting += (right < 1) & (children[split, 0] != LEAF)
        splits[waiting] = children[split, 1]
        weights[waiting] = weight * right
        waiting += (right > 0) & (children[split, 1] != LEAF)
    return left_over


@kernel
def _walk_all(
    trees: Trees, position: Floats, skipped: int, splits: Ints, weights: Floats, contributions: Floats
) -> int:
    for tree, root in enumerate(trees.roots):
        splits[tree] = root
        weights[tree] = 1.0
    return _walk(trees, position, skipped, splits, weights, len(trees.roots), contributions)


@kernel
def tree_contributions(trees: Trees, positions: Floats) -> Floats:
    """(patients, features, outputs): the sum of the steps of each feature's splits (Saabas's method)."""
    contributions = np.zeros((len(positions), positions.shape[1], trees.steps.shape[2]))
    splits = np.empty(len(trees.features) + 1, np.int64)
    weights = np.empty(len(trees.features) + 1)
    for patient in range(len(positions)):
        # No feature has this number, so none is skipped.
        _walk_all(trees, positions[patient], positions.shape[1], splits, weights, contributions[patient])
    return contributions


@kernel
def varied_scores(trees: Trees, position: Floats, feature: int, tried: Floats) -> Floats:
    """(outputs, tried): the sum of the trees with one feature at each of some known positions.

    What lies between two splits on that feature is walked once, for all the positions.
    """
    count = len(trees.features) + 1
    total = np.zeros((1, trees.steps.shape[2]))
    firsts = np.empty(count, np.int64)
    first_weights = np.empty(count)
    splits = np.empty(count, np.int64)
    weights = np.empty(count)
    found = _walk_all(trees, position, feature, firsts, first_weights, total)
    scores = np.zeros((total.shape[1], len(tried)))
    for output in range(len(scores)):
        scores[output] = total[0, output]
    # The splits on the feature still to be entered, and the share of each position that reaches them.
    pending = np.empty(MAX_SPLITS, np.int64)
    reaching = np.empty((MAX_SPLITS, len(tried)))
    sides = np.empty((2, len(tried)))
    for first in range(found):
        pending[0] = firsts[first]
        reaching[0] = first_weights[first]
        waiting = 1
        while waiting:
            waiting -= 1
            split = pending[waiting]
            for place in range(len(tried)):
                right = _share_going_right(trees, split, tried[place])
                sides[0, place] = reaching[waiting, place] * (1 - right)
                sides[1, place] = reaching[waiting, place] * right
            for side in range(2):
                splits[0] = trees.children[split, side]
                weights[0] = 1.0
                for output in range(len(scores)):
                    total[0, output] = trees.steps[split, side, output]
                below = _walk(trees, position, feature, splits, weights, int(splits[0] != LEAF), total)
                for output in range(len(scores)):
                    for place in range(len(tried)):
                        scores[output, place] += total[0, output] * sides[side, place]
                for later in range(below):
                    pending[waiting] = splits[later]
                    for place in range(len(tried)):
                        reaching[waiting, place] = weights[later] * sides[side, place]
                    waiting += 1
    return scores
