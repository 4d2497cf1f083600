"""Growing random paths for patients.

Every draw follows from the path so far, so patients whose paths begin alike share that work, and a
patient's answer is still the same alone as in any batch.
"""

from typing import NamedTuple

import numpy as np

from bedside.arrays import Bits, Flags, Floats, Ints
from bedside.kernels.bits import popcount
from bedside.kernels.borrowing import borrowing
from bedside.kernels.compile import inlined, kernel

MOST_STEPS = 20
STOP = -1
_NO_GAIN = 1e-9
_SHARED_DRAWS = 64


class Forest(NamedTuple):
    # As in `RowIndex`, but a number's test s holds every state up to s.
    tests: Bits
    starts: Ints
    known: Bits
    bounds: Ints
    is_number: Flags
    # (paths, words): the rows that each path starts from.
    samples: Bits
    base_rates: Floats
    # n log n for each count n.
    entropies: Floats
    # The tests drawn at each step, over the square root of the number of features that the patient has.
    breadth: float
    # How many patients the step before counts as.
    strength: float


class _Trail(NamedTuple):
    """For each step of the path being grown: the rows left, and the estimate so far."""

    masks: Bits
    # Once few rows are left, only the words that hold one are listed, and only their masks are kept.
    is_listed: Flags
    # Class k's words are from ends[step, k] up to the next.
    words: np.ndarray[tuple[int, int], np.dtype[np.uint32]]
    ends: Ints
    estimates: Floats
    # How many rows each of those left stands for, by class.
    weights: Floats
    # The gains of the current step's first draws, which its patients share.
    gains: Floats


@inlined
def _random(seed: int, place: int) -> int:
    """62 bits from SplitMix64, whose stream can be read at any place."""
    bits = np.uint64(seed) + np.uint64(place) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(2)))


@inlined
def _below(limit: int, bits: int) -> int:
    return (bits & 0x7FFFFFFF) * limit >> 31


@inlined
def _gain(forest: Forest, trail: _Trail, step: int, feature: int, test: int) -> float:
    """The information that a test gives about the rows where its feature is known, in nats."""
    tests, known, entropies = forest.tests, forest.known, forest.entropies
    masks, is_listed, words, ends, _, _, _ = trail
    gain, all_passing, all_known = 0.0, 0, 0
    for outcome in range(ends.shape[1] - 1):
        passing, have = 0, 0
        start, end = np.uint64(ends[step, outcome]), np.uint64(ends[step, outcome + 1])
        if is_listed[step]:
            for place in range(start, end):
                passing += popcount(masks[step, place] & tests[test, words[step, place]])
                have += popcount(masks[step, place] & known[feature, words[step, place]])
        else:
            for word in range(start, end):
                passing += popcount(masks[step, word] & tests[test, word])
                have += popcount(masks[step, word] & known[feature, word])
        gain += entropies[passing] + entropies[have - passing] - entropies[have]
        all_passing += passing
        all_known += have
    return float(gain - entropies[all_passing] - entropies[all_known - all_passing] + entropies[all_known])


@borrowing
def _choose(
    forest: Forest,
    trail: _Trail,
    step: int,
    seed: int,
    positions: Floats,
    draws: Ints,
    patients: Ints,
    moves: Ints,
) -> None:
    """Set each patient's move to (feature, 2 × test + whether the patient passes it), or leave it at STOP."""
    starts, is_number = forest.starts, forest.is_number
    # Where between two knots this step cuts. It differs by path, which turns each cliff into a ramp.
    ramp = (_below(1 << 20, _random(seed, 0)) + 0.5) / (1 << 20)
    gains = trail.gains
    for draw in range(len(gains)):
        gains[draw] = np.nan
    for patient in patients:
        best, left, draw = _NO_GAIN, draws[patient], 0
        while left:
            bits = _random(seed, draw + 1)
            feature = _below(len(is_number), bits)
            position = positions[patient, feature]
            if not np.isnan(position):
                left -= 1
                state = _below(starts[feature + 1] - starts[feature] - is_number[feature], bits >> 31)
                gain = gains[draw] if draw < len(gains) else np.nan
                if np.isnan(gain):
                    gain = _gain(forest, trail, step, feature, starts[feature] + state)
                    if draw < len(gains):
                        gains[draw] = gain
                if gain > best:
                    best = gain
                    passes = position < state + ramp if is_number[feature] else position == state
                    moves[patient, 0], moves[patient, 1] = feature, 2 * (starts[feature] + state) + passes
            draw += 1


@borrowing
def _descend(forest: Forest, trail: _Trail, step: int, feature: int, move: int) -> bool:
    """Keep the rows on the patient's side, and say whether they hold more than one class."""
    test, known = forest.tests[move >> 1], forest.known[feature]
    masks, kept, words = trail.masks[step], trail.masks[step + 1], trail.words[step]
    ends, estimate = trail.ends[step], trail.estimates[step + 1]
    other_side = np.uint64(0) if move & 1 else ~np.uint64(0)
    rows, all_known, weighed, classes = 0, 0, 0.0, 0
    for outcome in range(len(estimate)):
        before, have, count = 0, 0, 0
        for place in range(np.uint64(ends[outcome]), np.uint64(ends[outcome + 1])):
            word = words[place] if trail.is_listed[step] else place
            kept[place] = masks[place] & (test[word] ^ (known[word] & other_side))
            before += popcount(masks[place])
            have += popcount(masks[place] & known[word])
            count += popcount(kept[place])
        trail.ends[step + 1, outcome + 1] = ends[outcome + 1]
        # The rows that have the feature stand in for their class's blanks, or being known would be a finding.
        trail.weights[step + 1, outcome] = trail.weights[step, outcome] * before / max(have, 1)
        estimate[outcome] = count * trail.weights[step + 1, outcome]
        rows += count
        all_known += have
        weighed += have * trail.weights[step + 1, outcome]
        classes += count > 0
    # Scaled by the mean weight on both sides: making each estimate sum to one would favour the lighter class.
    for outcome in range(len(estimate)):
        earlier = forest.strength * trail.estimates[step, outcome]
        estimate[outcome] = (estimate[outcome] * all_known / weighed + earlier) / (rows + forest.strength)
    # Until then, running through every word is quicker, since it is vectorised.
    trail.is_listed[step + 1] = rows < len(masks) // 3
    if trail.is_listed[step + 1]:
        _list_words(trail, step + 1)
    return classes > 1


@inlined
def _list_words(trail: _Trail, step: int) -> None:
    masks, is_listed, words, ends, _, _, _ = trail
    listed, start = 0, 0
    for outcome in range(1, ends.shape[1]):
        for place in range(start, ends[step, outcome]):
            words[step, listed] = words[step - 1, place] if is_listed[step - 1] else place
            masks[step, listed] = masks[step, place]
            listed += masks[step, place] != 0
        start, ends[step, outcome] = ends[step, outcome], listed


@inlined
def _gather(patients: Ints, start: int, end: int, moves: Ints) -> int:
    """Bring forward the patients who make the same move as the first, and return where they end."""
    move, gathered = moves[patients[start], 1], start
    for place in range(start, end):
        if moves[patients[place], 1] == move:
            patients[place], patients[gathered] = patients[gathered], patients[place]
            gathered += 1
    return gathered


@kernel
def grow_forest(forest: Forest, positions: Floats) -> tuple[Floats, Floats]:
    """The mean over the paths of each estimate and of its square, as (2, patients, classes).

    Also, for a lone patient, how far each feature's steps moved the mean estimate, as (features, classes).
    """
    classes, steps, width = len(forest.base_rates), MOST_STEPS + 1, forest.bounds[-1]
    trail = _Trail(
        np.empty((steps, width), np.uint64),
        np.zeros(steps, np.bool_),
        np.empty((steps, width), np.uint32),
        np.zeros((steps, classes + 1), np.int64),
        np.empty((steps, classes)),
        np.ones((steps, classes)),
        np.empty(_SHARED_DRAWS),
    )
    for outcome in range(classes):
        trail.ends[0, outcome + 1] = forest.bounds[outcome + 1]
        trail.estimates[0, outcome] = forest.base_rates[outcome]
    draws = np.zeros(len(positions), np.int64)
    for patient in range(len(positions)):
        for position in positions[patient]:
            draws[patient] += not np.isnan(position)
        draws[patient] = np.ceil(forest.breadth * np.sqrt(draws[patient]))
    sums, changes = np.zeros((2, len(positions), classes)), np.zeros((positions.shape[1], classes))
    for path in range(len(forest.samples) if len(positions) else 0):
        for word in range(forest.bounds[-1]):
            trail.masks[0, word] = forest.samples[path, word]
        _walk(forest, trail, _random(0, path + 1), positions, draws, sums, changes)
    return sums / len(forest.samples), changes / len(forest.samples)


@kernel
def _walk(
    forest: Forest, trail: _Trail, seed: int, positions: Floats, draws: Ints, sums: Floats, changes: Floats
) -> None:
    """Take all the patients down one random tree, depth first, growing only the branches that they need."""
    patients, estimates = np.arange(len(positions)), trail.estimates
    moves = np.full((len(positions), 2), STOP)
    # For each step: its seed, and the span of `patients` still to be taken on from it.
    seeds, starts, ends = np.empty((3, MOST_STEPS + 1), np.int64)
    # Not a literal 0, for which Numba would compile `_choose` a second time.
    step = int(trail.ends[0, 0])
    seeds[0], starts[0], ends[0] = seed, 0, len(patients)
    _choose(forest, trail, step, seed, positions, draws, patients, moves)
    while step >= 0:
        start = starts[step]
        if start == ends[step]:
            step -= 1
            continue
        end = starts[step] = _gather(patients, start, ends[step], moves)
        feature, move = moves[patients[start], 0], moves[patients[start], 1]
        if move == STOP:
            for place in range(start, end):
                for outcome in range(estimates.shape[1]):
                    sums[0, patients[place], outcome] += estimates[step, outcome]
                    sums[1, patients[place], outcome] += estimates[step, outcome] ** 2
            continue
        is_mixed = _descend(forest, trail, step, feature, move)
        for outcome in range(estimates.shape[1]):
            changes[feature, outcome] += estimates[step + 1, outcome] - estimates[step, outcome]
        step += 1
        seeds[step], starts[step], ends[step] = _random(seeds[step - 1], -1 - move), start, end
        for place in range(start, end):
            moves[patients[place], 1] = STOP
        if is_mixed and step < MOST_STEPS:
            _choose(forest, trail, step, seeds[step], positions, draws, patients[start:end], moves)
