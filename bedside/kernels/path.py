"""The decision-path search (Visweswaran and others, 2015). See `RowIndex` for its arrays."""

from enum import IntEnum

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints, States
from bedside.kernels.bits import count_span
from bedside.kernels.blanks import allocate_blanks, scale_to_counts
from bedside.kernels.compile import inlined, kernel
from bedside.kernels.scores import TIE, entropy, log_marginal

# A shrunk path ends when its next split has a log Bayes factor below this. Settled by cross-validation.
MIN_LOG_BAYES_FACTOR = -1.0
# How many scores a batch remembers. More would not stay in the processor's cache.
_MAX_GAINS = 1 << 17


class Criterion(IntEnum):
    BAYES = 0
    GAIN = 1
    AUC = 2


@kernel
def _leave_one_out_auc(sides: Ints, sizes: tuple[int, int], repeats: float) -> float:
    """Hand and Till's AUC when each row is predicted from the other rows on its side of the split.

    `repeats` rows count as one, and are left out together. Predictions have a prior of 1/K. They are compared
    without dividing, so ties are exact, and count half.
    """
    classes = sides.shape[1]
    total = 0.0
    pairs = 0
    for own in range(classes):
        for other in range(classes):
            if own == other or not sides[2, own] or not sides[2, other]:
                continue
            wins = 0.0
            for first in range(2):
                for second in range(2):
                    lead = (classes * max(sides[first, own] - repeats, 0.0) + repeats) * sizes[second]
                    lead -= (classes * sides[second, own] + repeats) * sizes[first]
                    wins += sides[first, own] * sides[second, other] * (1 + np.sign(lead)) / 2
            total += wins / (sides[2, own] * sides[2, other])
            pairs += 1
    return total / pairs if pairs else 0.0


@inlined
def _log_bayes_factor(sides: Ints, table: Floats) -> float:
    """The log marginal likelihood of the two sides apart, minus that of both together."""
    return log_marginal(sides[0], table) + log_marginal(sides[1], table) - log_marginal(sides[2], table)


@inlined
def split_gain(
    criterion: int, sides: Ints, sizes: tuple[int, int], table: Floats, repeats: float = 1.0
) -> float:
    """A split's merit: its log Bayes factor, its information gain in bits, or its leave-one-out AUC.

    `sides` holds class counts: of the rows with the patient's value, with another, and of both.
    """
    if criterion == Criterion.BAYES:
        return _log_bayes_factor(sides, table)
    if criterion == Criterion.GAIN:
        after = sizes[0] * entropy(sides[0]) + sizes[1] * entropy(sides[1])
        return entropy(sides[2]) - after / (sizes[0] + sizes[1])
    return _leave_one_out_auc(sides, sizes, repeats)


@kernel
def grow_paths(
    patients: States,
    tests: Bits,
    starts: Ints,
    known: Bits,
    has_gaps: Flags,
    bounds: Ints,
    everyone: Bits,
    criterion: int,
    as_published: bool,
    table: Floats,
    repeats: float,
) -> tuple[Ints, Ints]:
    """Each patient's pruned path, end to end: patient p has steps[ends[p] : ends[p + 1]].

    A step is its feature, the class counts of the rows left, and those of the rows before it that have the
    feature. The first step is the whole cohort.
    """
    features = patients.shape[1]
    classes = len(bounds) - 1
    steps = np.empty((features + 1 + 4 * len(patients), 1 + 2 * classes), np.int64)
    ends = np.zeros(len(patients) + 1, np.int64)
    rows = np.empty_like(everyone)
    is_candidate = np.empty(features, np.bool_)
    sides = np.empty((3, classes), np.int64)
    spans = np.empty((classes, 2), np.int64)
    # Patients whose paths begin alike reach the same group of rows, where each test is scored only once.
    capacity = max(1, min(len(patients), _MAX_GAINS // max(1, len(tests))))
    gains = np.full((capacity, len(tests)), np.nan)
    subgroups = np.full((capacity, len(tests)), -1, np.int32)
    groups = 1
    for patient in range(len(patients)):
        step = kept = ends[patient]
        if step + features >= len(steps):
            steps = np.concatenate((steps, steps))
        for word in range(everyone.shape[1]):
            rows[0, word] = everyone[0, word]
        for outcome in range(classes):
            spans[outcome, 0] = bounds[outcome]
            spans[outcome, 1] = bounds[outcome + 1]
            steps[step, 1 + outcome] = count_span(rows, 0, everyone, 0, bounds[outcome], bounds[outcome + 1])
        steps[step, 0] = -1
        for feature in range(features):
            is_candidate[feature] = patients[patient, feature] >= 0
        top_score = -np.inf
        group = 0
        while np.count_nonzero(steps[step, 1 : 1 + classes]) > 1:
            best = -1
            best_gain = -np.inf
            for feature in range(features):
                if not is_candidate[feature]:
                    continue
                test = starts[feature] + patients[patient, feature]
                gain = gains[group, test] if group >= 0 else np.nan
                if np.isnan(gain):
                    same = other = 0
                    for outcome in range(classes):
                        first = spans[outcome, 0]
                        stop = spans[outcome, 1]
                        sides[0, outcome] = count_span(rows, 0, tests, test, first, stop)
                        sides[2, outcome] = (
                            count_span(rows, 0, known, feature, first, stop)
                            if has_gaps[feature]
                            else steps[step, 1 + outcome]
                        )
                        sides[1, outcome] = sides[2, outcome] - sides[0, outcome]
                        same += sides[0, outcome]
                        other += sides[1, outcome]
                    gain = (
                        split_gain(criterion, sides, (same, other), table, repeats)
                        if same and other
                        else -np.inf
                    )
                    if group >= 0:
                        gains[group, test] = gain
                # An empty side stays empty further down.
                if gain == -np.inf:
                    is_candidate[feature] = False
                elif gain > best_gain + TIE:
                    best = feature
                    best_gain = gain
            if best < 0:
                break
            test = starts[best] + patients[patient, best]
            for outcome in range(classes):
                first = spans[outcome, 0]
                stop = spans[outcome, 1]
                sides[0, outcome] = steps[step + 1, 1 + outcome] = count_span(
                    rows, 0, tests, test, first, stop
                )
                sides[2, outcome] = count_span(rows, 0, known, best, first, stop)
                steps[step + 1, 1 + classes + outcome] = sides[2, outcome]
                sides[1, outcome] = sides[2, outcome] - sides[0, outcome]
            if not as_published and _log_bayes_factor(sides, table) < MIN_LOG_BAYES_FACTOR:
                break
            score = best_gain + (
                log_marginal(steps[step, 1 : 1 + classes], table) if criterion == Criterion.BAYES else 0.0
            )
            step += 1
            steps[step, 0] = best
            is_candidate[best] = False
            if not as_published or score > top_score + TIE:
                kept = step
                top_score = score
            _narrow(rows, tests, test, spans)
            if group >= 0:
                if subgroups[group, test] < 0 and groups < len(gains):
                    subgroups[group, test] = groups
                    groups = groups + 1
                group = subgroups[group, test]
        ends[patient + 1] = kept + 1
    return steps[: ends[-1]], ends


@inlined
def _narrow(rows: Bits, tests: Bits, test: int, spans: Ints) -> None:
    """Keep the rows that pass the test, and trim empty words from both ends of each class's span."""
    for outcome in range(len(spans)):
        first = spans[outcome, 0]
        stop = spans[outcome, 1]
        for word in range(np.uint64(first), np.uint64(stop)):
            rows[0, word] &= tests[test, word]
        while first < stop and not rows[0, first]:
            first += 1
        while first < stop and not rows[0, stop - 1]:
            stop -= 1
        spans[outcome, 0] = first
        spans[outcome, 1] = stop


@kernel
def shrink_along(
    steps: Ints, ends: Ints, has_informative_blanks: Flags, base_rates: Floats, strength: float
) -> Floats:
    """Each path's class probabilities, with every step's estimate shrunk toward the one before.

    A step with class counts c gives p = (c + m·p_before) / (Σc + m), where m is `strength`: the m-estimate of
    Cestnik (1990). For features marked in `has_informative_blanks`, c comes from `allocate_blanks`.
    """
    classes = len(base_rates)
    probabilities = np.empty((len(ends) - 1, classes))
    expected = np.empty(classes)
    for path in range(len(probabilities)):
        for outcome in range(classes):
            probabilities[path, outcome] = base_rates[outcome]
            expected[outcome] = steps[ends[path], 1 + outcome]
        for step in range(ends[path] + 1, ends[path + 1]):
            before = steps[step - 1, 1 : 1 + classes]
            kept = steps[step, 1 : 1 + classes]
            allocate_blanks(
                expected,
                before,
                steps[step, 1 + classes :] if has_informative_blanks[steps[step, 0]] else before,
                kept,
                expected,
            )
            scale = scale_to_counts(expected, kept)
            weight = strength + kept.sum()
            for outcome in range(classes):
                prior = strength * probabilities[path, outcome]
                probabilities[path, outcome] = (scale * expected[outcome] + prior) / weight
    return probabilities
