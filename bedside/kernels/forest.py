"""Growing random paths for patients.

Every draw follows from the path so far, so patients whose paths begin alike share that work, and a
patient's answer is still the same alone as in any batch.
"""

from typing import NamedTuple

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints
from bedside.kernels.binning import has_same_blanks_as_previous
from bedside.kernels.bits import popcount
from bedside.kernels.compile import borrowing, inlined, kernel
from bedside.kernels.hashing import random_bits

MAX_STEPS = 20
STOP = -1
_END = -1
_NO_GAIN = 1e-9
_SHARED_DRAWS = 64


class Forest(NamedTuple):
    """A cohort's index, and the settings with which paths are grown on it."""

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
    # The m of the m-estimate: the prior weight, in patients, of the step before.
    strength: float
    # A path ends once it has fewer rows.
    min_rows: int
    # Whether a step's draws follow from its depth alone. Two paths that part then try the same tests, and
    # tend to end alike.
    draws_by_depth: bool


class _Steps(NamedTuple):
    """For each step of the path being grown: the rows left, and the estimate so far."""

    masks: Bits
    # Once few rows are left, only the words that hold one are listed, and only their masks are kept.
    is_listed: Flags
    # Class k's words are from ends[step, k] up to the next.
    words: np.ndarray[tuple[int, int], np.dtype[np.uint32]]
    ends: Ints
    estimates: Floats
    # By class: the inverse probability that a row was known in every feature tested so far.
    weights: Floats
    # The gains of the current step's first draws, which its patients share.
    gains: Floats


class _Batch(NamedTuple):
    """Patients grouped by pattern: a stretch of neighbours with the same blanks, who draw the same tests."""

    positions: Floats
    # For each patient: the first of the pattern. The next five are read only at a pattern's first patient.
    patterns: Ints
    # (patients, features): whether the pattern's positions differ.
    differs: Flags
    # The tests to draw at a step; and the latest choice, with the seed of that step.
    draws: Ints
    seeds: Ints
    features: Ints
    states: Ints
    # A run is neighbours in a pattern who have taken the same steps. At its first patient are: where
    # it ends, the next run in its list, and its move.
    ends: Ints
    nexts: Ints
    moves: Ints


@inlined
def _uniform_below(limit: int, bits: int) -> int:
    """A random integer from 0 up to `limit`, from 31 random bits."""
    return (bits & 0x7FFFFFFF) * limit >> 31


@inlined
def _information_gain(forest: Forest, steps: _Steps, step: int, feature: int, test: int) -> float:
    """A test's information gain in nats, times the number of rows in which its feature is known."""
    tests = forest.tests
    known = forest.known
    entropies = forest.entropies
    masks, is_listed, words, ends, _, _, _ = steps
    gain = 0.0
    all_passing = 0
    all_known = 0
    for outcome in range(ends.shape[1] - 1):
        passing = 0
        known_rows = 0
        start = np.uint64(ends[step, outcome])
        end = np.uint64(ends[step, outcome + 1])
        if is_listed[step]:
            for place in range(start, end):
                passing += popcount(masks[step, place] & tests[test, words[step, place]])
                known_rows += popcount(masks[step, place] & known[feature, words[step, place]])
        else:
            for word in range(start, end):
                passing += popcount(masks[step, word] & tests[test, word])
                known_rows += popcount(masks[step, word] & known[feature, word])
        gain += entropies[passing] + entropies[known_rows - passing] - entropies[known_rows]
        all_passing += passing
        all_known += known_rows
    return float(gain - entropies[all_passing] - entropies[all_known - all_passing] + entropies[all_known])


@inlined
def _best_draw(
    forest: Forest, steps: _Steps, step: int, seed: int, position: Floats, draws: int
) -> tuple[int, int]:
    """The feature and state of the best test among so many drawn on known features, or STOP."""
    starts = forest.starts
    is_number = forest.is_number
    gains = steps.gains
    best = _NO_GAIN
    chosen = STOP
    chosen_state = 0
    draw = 0
    while draws:
        bits = random_bits(seed, draw + 1)
        feature = _uniform_below(len(is_number), bits)
        if not np.isnan(position[feature]):
            draws -= 1
            state = _uniform_below(starts[feature + 1] - starts[feature] - is_number[feature], bits >> 31)
            gain = gains[draw] if draw < len(gains) else np.nan
            if np.isnan(gain):
                gain = _information_gain(forest, steps, step, feature, starts[feature] + state)
                if draw < len(gains):
                    gains[draw] = gain
            if gain > best:
                best = gain
                chosen = feature
                chosen_state = state
        draw += 1
    return chosen, chosen_state


@borrowing
def _choose_moves(
    forest: Forest, steps: _Steps, step: int, step_seeds: Ints, batch: _Batch, run: int
) -> None:
    """Set the move of each run in a list, and split a run whose patients part ways.

    A move is STOP, or (2 × test + whether it is passed) × features + feature.
    """
    positions, patterns, differs, draws, seeds, features, states, ends, nexts, moves = batch
    seed = step_seeds[step]
    draw_seed = random_bits(step_seeds[0], -1 - step) if forest.draws_by_depth else seed
    # Where between two knots this step cuts. It differs by path, so the mean risk is nearly continuous.
    cut_offset = (_uniform_below(1 << 20, random_bits(draw_seed, 0)) + 0.5) / (1 << 20)
    for draw in range(len(steps.gains)):
        steps.gains[draw] = np.nan
    while run != _END:
        pattern = patterns[run]
        if seeds[pattern] != seed:
            seeds[pattern] = seed
            features[pattern], states[pattern] = _best_draw(
                forest, steps, step, draw_seed, positions[run], draws[pattern]
            )
        feature = features[pattern]
        state = states[pattern]
        moves[run] = STOP
        if feature != STOP:
            is_number = forest.is_number[feature]
            passes = _passes(positions[run, feature], is_number, state, cut_offset)
            moves[run] = (2 * (forest.starts[feature] + state) + passes) * len(forest.is_number) + feature
            for patient in range(run + 1, ends[run] if differs[pattern, feature] else 0):
                if _passes(positions[patient, feature], is_number, state, cut_offset) != passes:
                    ends[patient] = ends[run]
                    nexts[patient] = nexts[run]
                    ends[run] = patient
                    nexts[run] = patient
                    break
        run = nexts[run]


@inlined
def _passes(position: float, is_number: bool, state: int, cut_offset: float) -> bool:
    """Whether a patient at this position passes the test of this state."""
    return position < state + cut_offset if is_number else position == state


@borrowing
def _descend(forest: Forest, steps: _Steps, step: int, feature: int, move: int) -> bool:
    """Take one step down the patient's side of a test, and return whether the path can go on.

    The new estimate is an m-estimate: the weighted class counts, shrunk toward the step before.
    """
    test = forest.tests[move >> 1]
    known = forest.known[feature]
    masks = steps.masks[step]
    kept = steps.masks[step + 1]
    words = steps.words[step]
    ends = steps.ends[step]
    estimate = steps.estimates[step + 1]
    other_side = np.uint64(0) if move & 1 else ~np.uint64(0)
    rows = 0
    all_known = 0
    weighted_known = 0.0
    classes = 0
    for outcome in range(len(estimate)):
        before = 0
        known_rows = 0
        count = 0
        for place in range(np.uint64(ends[outcome]), np.uint64(ends[outcome + 1])):
            word = words[place] if steps.is_listed[step] else place
            kept[place] = masks[place] & (test[word] ^ (known[word] & other_side))
            before += popcount(masks[place])
            known_rows += popcount(masks[place] & known[word])
            count += popcount(kept[place])
        steps.ends[step + 1, outcome + 1] = ends[outcome + 1]
        # Inverse probability weighting within the class, so that being recorded carries no information.
        steps.weights[step + 1, outcome] = steps.weights[step, outcome] * before / max(known_rows, 1)
        estimate[outcome] = count * steps.weights[step + 1, outcome]
        rows += count
        all_known += known_rows
        weighted_known += known_rows * steps.weights[step + 1, outcome]
        classes += count > 0
    # Scaled by the mean weight on both sides: making each estimate sum to one would favour the lighter class.
    for outcome in range(len(estimate)):
        prior = forest.strength * steps.estimates[step, outcome]
        estimate[outcome] = (estimate[outcome] * all_known / weighted_known + prior) / (
            rows + forest.strength
        )
    # Until then, running through every word is quicker, since it is vectorised.
    steps.is_listed[step + 1] = rows < len(masks) // 3
    if steps.is_listed[step + 1]:
        _list_words(steps, step + 1)
    return classes > 1 and rows >= forest.min_rows


@inlined
def _list_words(steps: _Steps, step: int) -> None:
    """Compact a step's masks to the words that still hold a row."""
    masks, is_listed, words, ends, _, _, _ = steps
    listed = 0
    start = 0
    for outcome in range(1, ends.shape[1]):
        for place in range(start, ends[step, outcome]):
            words[step, listed] = words[step - 1, place] if is_listed[step - 1] else place
            masks[step, listed] = masks[step, place]
            listed += masks[step, place] != 0
        start = ends[step, outcome]
        ends[step, outcome] = listed


@inlined
def _split_off_other_moves(batch: _Batch, first: int) -> int:
    """Leave in a list only the runs that make the same move as its first, and return a list of the others."""
    nexts = batch.nexts
    moves = batch.moves
    run = nexts[first]
    nexts[first] = _END
    others = _END
    while run != _END:
        following = nexts[run]
        if moves[run] == moves[first]:
            nexts[run] = nexts[first]
            nexts[first] = run
        else:
            nexts[run] = others
            others = run
        run = following
    return others


@inlined
def _make_batch(forest: Forest, positions: Floats) -> _Batch:
    """The patients' patterns of blanks, and the number of tests that each draws at a step."""
    patterns = np.arange(len(positions))
    differs = np.zeros(positions.shape, np.bool_)
    fields = np.full((7, len(positions)), STOP)
    for patient in range(len(positions)):
        if patient and has_same_blanks_as_previous(positions, patient):
            patterns[patient] = patterns[patient - 1]
        pattern = patterns[patient]
        known = 0
        for feature in range(positions.shape[1]):
            known += not np.isnan(positions[patient, feature])
            differs[pattern, feature] |= positions[patient, feature] != positions[pattern, feature]
        fields[0, patient] = np.ceil(forest.breadth * np.sqrt(known))
    return _Batch(
        positions,
        patterns,
        differs,
        fields[0],
        fields[1],
        fields[2],
        fields[3],
        fields[4],
        fields[5],
        fields[6],
    )


@kernel
def grow_forest(forest: Forest, positions: Floats) -> tuple[Floats, Floats]:
    """The mean over the paths of each estimate and of its square, as (patients, 2, classes).

    Also, for a lone patient, how far each feature's steps moved the mean estimate, as (features, classes).
    """
    classes = len(forest.base_rates)
    depth = MAX_STEPS + 1
    width = forest.bounds[-1]
    steps = _Steps(
        np.empty((depth, width), np.uint64),
        np.zeros(depth, np.bool_),
        np.empty((depth, width), np.uint32),
        np.zeros((depth, classes + 1), np.int64),
        np.empty((depth, classes)),
        np.ones((depth, classes)),
        np.empty(_SHARED_DRAWS),
    )
    for outcome in range(classes):
        steps.ends[0, outcome + 1] = forest.bounds[outcome + 1]
        steps.estimates[0, outcome] = forest.base_rates[outcome]
    batch = _make_batch(forest, positions)
    stack = np.empty((2, depth), np.int64)
    sums = np.zeros((len(positions), 2, classes))
    changes = np.zeros((positions.shape[1], classes))
    for path in range(len(forest.samples) if len(positions) else 0):
        for word in range(forest.bounds[-1]):
            steps.masks[0, word] = forest.samples[path, word]
        _walk(forest, steps, random_bits(0, path + 1), batch, stack, sums, changes)
    return sums / len(forest.samples), changes / len(forest.samples)


@borrowing
def _walk(
    forest: Forest, steps: _Steps, seed: int, batch: _Batch, stack: Ints, sums: Floats, changes: Floats
) -> None:
    """Take all the patients down one random tree, depth first, growing only the branches that they need."""
    # For each step: its seed, and the list of runs still to be taken on from it.
    seeds = stack[0]
    lists = stack[1]
    estimates = steps.estimates
    seeds[0] = seed
    lists[0] = _END
    end = len(sums)
    while end:
        run = batch.patterns[end - 1]
        batch.ends[run] = end
        batch.nexts[run] = lists[0]
        lists[0] = run
        end = run
    # Not a literal 0, for which Numba would compile `_choose_moves` a second time.
    step = int(steps.ends[0, 0])
    _choose_moves(forest, steps, step, seeds, batch, lists[0])
    while step >= 0:
        run = lists[step]
        last = step
        if run == _END:
            step -= 1
            continue
        lists[step] = _split_off_other_moves(batch, run)
        if batch.moves[run] != STOP:
            move, feature = divmod(batch.moves[run], len(forest.is_number))
            goes_on = _descend(forest, steps, step, feature, move)
            last = step + 1
            for outcome in range(estimates.shape[1]):
                changes[feature, outcome] += estimates[last, outcome] - estimates[step, outcome]
            if goes_on and last < MAX_STEPS:
                seeds[last] = random_bits(seeds[step], -1 - move)
                lists[last] = run
                step = last
                _choose_moves(forest, steps, step, seeds, batch, run)
                continue
        while run != _END:
            for outcome in range(estimates.shape[1]):
                estimate = estimates[last, outcome]
                for patient in range(run, batch.ends[run]):
                    sums[patient, 0, outcome] += estimate
                    sums[patient, 1, outcome] += estimate**2
            run = batch.nexts[run]
