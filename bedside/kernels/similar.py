"""Finding short groups of past patients whose predicted risks are nearest to one patient's.

A state is numbered across all features: feature f has those from starts[f] up to starts[f + 1], and the last
of them is for the rows where it is unknown. A number's first ordered[f] states can be joined into a range.
"""

import numpy as np

from bedside.data import Bits, Floats, Ints, States
from bedside.kernels.bits import popcount
from bedside.kernels.compile import inlined, kernel

MAX_CONDITIONS = 3
# A larger group is judged by this many of its rows, evenly spaced.
MAX_TALLIED = 256
# A further condition must cut the cost by this share.
MIN_GAIN = 0.05
# The weight of the variance of the members' risks, relative to the squared bias of their mean.
VARIANCE_WEIGHT = 0.15


@inlined
def _cost(rows: float, total: float, squares: float, risk: float) -> float:
    """How badly a group stands for a patient with this risk: squared bias, plus two variances.

    `total` and `squares` are the sums of the members' risks and squared risks. The variances are that of
    those risks, down-weighted, and the binomial variance of the group's observed rate.
    """
    mean = total / rows
    variance = squares / rows - mean * mean
    return (
        (mean - risk) ** 2 + VARIANCE_WEIGHT * variance + (mean * (1 - mean) + risk * (1 - risk)) / (2 * rows)
    )


@kernel
def _tally(members: Ints, features: Ints, states: States, starts: Ints, risks: Floats) -> Floats:
    """For each state of these features: the members in it, and the sums of their risks and squared risks."""
    tallies = np.zeros((starts[-1], 3))
    taken = min(len(members), MAX_TALLIED)
    weight = len(members) / taken
    for place in range(taken):
        row = members[int((place + 0.5) * weight)]
        total = weight * risks[row]
        squares = total * risks[row]
        for feature in features:
            state = np.uint64(starts[feature] + states[row, feature])
            tallies[state, 0] += weight
            tallies[state, 1] += total
            tallies[state, 2] += squares
    return tallies


@kernel
def _best_condition(
    features: Ints,
    patient_states: States,
    starts: Ints,
    ordered: Ints,
    tallies: Floats,
    risk: float,
    min_members: float,
) -> tuple[float, int, int, int]:
    """The cost, feature and two ends of the lowest-cost range of states that includes the patient's."""
    best = (np.inf, -1, 0, 0)
    for feature in features:
        state = np.int64(patient_states[feature])
        first = starts[feature]
        bottom, top = (0, ordered[feature] - 1) if state < ordered[feature] else (state, state)
        rows_below = total_below = squares_below = 0.0
        for lowest in range(state, bottom - 1, -1):
            if lowest < state:
                rows_below += tallies[first + lowest, 0]
                total_below += tallies[first + lowest, 1]
                squares_below += tallies[first + lowest, 2]
            rows = rows_below
            total = total_below
            squares = squares_below
            for highest in range(state, top + 1):
                rows += tallies[first + highest, 0]
                total += tallies[first + highest, 1]
                squares += tallies[first + highest, 2]
                # A range of every value would say only that the variable was recorded.
                if rows >= min_members and (lowest > 0 or highest != ordered[feature] - 1):
                    cost = _cost(rows, total, squares, risk)
                    if cost < best[0]:
                        best = (cost, feature, lowest, highest)
    return best


@kernel
def _within(members: Ints, states: States, lowest: int, highest: int) -> Ints:
    """The members whose state is from `lowest` to `highest`."""
    kept = np.empty(len(members), np.int64)
    count = 0
    for row in members:
        kept[np.uint64(count)] = row
        state = states[np.uint64(row)]
        count += (state >= lowest) & (state <= highest)
    return kept[:count]


@kernel
def nearest_groups(
    patient_states: States,
    candidates: Ints,
    risk: float,
    max_groups: int,
    min_members: int,
    risks: Floats,
    states: States,
    by_feature: States,
    by_state: Ints,
    starts: Ints,
    ordered: Ints,
    tallies: Floats,
) -> tuple[Ints, Floats]:
    """Each group's conditions, as (feature, lowest state, highest state) or -1s, and its cost.

    Conditions on the `candidates` features are added greedily, and each group opens with another feature.
    `by_feature` is `states` transposed. `by_state` has each feature's rows in order of state, then of risk.
    """
    conditions = np.full((max_groups, MAX_CONDITIONS, 3), -1)
    costs = np.full(max_groups, np.inf)
    first_candidates = candidates = candidates[patient_states[candidates] >= 0]
    for group in range(max_groups):
        members = np.empty(0, np.int64)
        features = first_candidates
        counted = tallies
        min_rows = float(min_members)
        for step in range(MAX_CONDITIONS):
            if step:
                counted = _tally(members, features, states, starts, risks)
                min_rows = min_members * max(1.0, len(members) / MAX_TALLIED)
            cost, feature, lowest, highest = _best_condition(
                features, patient_states, starts, ordered, counted, risk, min_rows
            )
            if not cost < (1 - MIN_GAIN) * costs[group]:
                break
            costs[group] = cost
            conditions[group, step] = feature, lowest, highest
            if not step:
                sizes = tallies[starts[feature] :, 0]
                members = by_state[feature, int(sizes[:lowest].sum()) : int(sizes[: highest + 1].sum())]
                first_candidates = first_candidates[first_candidates != feature]
                features = candidates[candidates != feature]
            elif step + 1 < MAX_CONDITIONS:
                features = features[features != feature]
                members = _within(members, by_feature[feature], lowest, highest)
    return conditions, costs


@kernel
def excluded_only_by(passing: Bits) -> Ints:
    """For each condition, the number of rows that fail it but meet all the others.

    `passing` is (conditions, words).
    """
    counts = np.zeros(len(passing), np.int64)
    for condition in range(len(passing)):
        for word in range(passing.shape[1]):
            bits = ~passing[condition, word]
            for other in range(len(passing)):
                if other != condition:
                    bits &= passing[other, word]
            counts[condition] += popcount(bits)
    return counts


@kernel
def count_members(members: Bits, outcomes: Ints, probabilities: Floats) -> tuple[Ints, Floats]:
    """The number of members with each status, and their mean probabilities, leaving out rows of NaN."""
    classes = probabilities.shape[1]
    counts = np.zeros(classes, np.int64)
    totals = np.zeros(classes)
    for word in range(len(members)):
        bits = members[word]
        while bits:
            rest = bits & (bits - np.uint64(1))
            row = 64 * word + popcount((bits ^ rest) - np.uint64(1))
            counts[outcomes[row]] += 1
            if not np.isnan(probabilities[row, 0]):
                for outcome in range(classes):
                    totals[outcome] += probabilities[row, outcome]
            bits = rest
    return counts, totals / totals.sum()
