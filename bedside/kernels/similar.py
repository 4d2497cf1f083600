"""Finding short groups of past patients whose predicted risks are nearest to one patient's.

A state is numbered across all features: feature f has those from starts[f] up to starts[f + 1], and the last
of them is for the rows where it is unknown. A number's first ordered[f] states can be joined into a range.
"""

from typing import NamedTuple

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints, States
from bedside.kernels.bits import popcount
from bedside.kernels.compile import inlined, kernel

# The search is greedy, so it is run from this many different first findings.
STARTS = 3
# A larger group is judged by this many of its rows, evenly spaced.
MAX_TALLIED = 256
# A further condition must cut the cost by this share.
MIN_GAIN = 0.05
# The weight of the variance of the members' risks, relative to the squared bias of their mean.
VARIANCE_WEIGHT = 0.15
# A condition must keep out this many patients whom the others let in.
MIN_EXCLUDED = 5
# The columns of a row's moments, and of their sums: 1, its summed squared risks, and from RISKS on each risk.
ROWS, SQUARES, RISKS = range(3)


class Index(NamedTuple):
    """Past patients, in order of risk. A row has the risks of one class or of several."""

    moments: Floats
    states: States
    # `states`, transposed.
    by_feature: States
    # Each feature's rows in order of state, then of risk.
    by_state: Ints
    starts: Ints
    ordered: Ints
    # For each state, the sums of its rows' moments.
    tallies: Floats
    min_members: int


@inlined
def _cost(running: Floats, first: int, stop: int, risks: Floats) -> float:
    """How badly a group stands for a patient with these risks: squared bias, plus two variances.

    The group's moments sum to running[stop] − running[first]. The variances are that of the members' risks,
    down-weighted, and the binomial variance of the group's observed rate. As in Pearson's χ², the sum is
    divided by p(1 − p), or groups of low risk would be favoured for varying less.
    """
    share = 1 / (running[stop, ROWS] - running[first, ROWS])
    cost: float = VARIANCE_WEIGHT * share * (running[stop, SQUARES] - running[first, SQUARES])
    scale = 1e-9
    for outcome in range(len(risks)):
        mean = share * (running[stop, RISKS + outcome] - running[first, RISKS + outcome])
        cost += (mean - risks[outcome]) ** 2 - VARIANCE_WEIGHT * mean * mean
        scale += mean * (1 - mean)
    return float(cost / scale + share)


@kernel
def _tally(members: Ints, features: Ints, states: States, starts: Ints, moments: Floats) -> Floats:
    """For each state of these features, the sums of the moments of the members who are in it."""
    tallies = np.zeros((starts[-1], moments.shape[1]))
    taken = min(len(members), MAX_TALLIED)
    weight = len(members) / taken
    for place in range(taken):
        row = np.uint64(members[int((place + 0.5) * weight)])
        squares = weight * moments[row, SQUARES]
        first_risk = weight * moments[row, RISKS]
        for feature in features:
            state = np.uint64(starts[feature] + states[row, feature])
            tallies[state, ROWS] += weight
            tallies[state, SQUARES] += squares
            tallies[state, RISKS] += first_risk
        for moment in range(RISKS + 1, moments.shape[1]):
            risk = weight * moments[row, moment]
            for feature in features:
                tallies[np.uint64(starts[feature] + states[row, feature]), moment] += risk
    return tallies


@kernel
def _best_condition(
    features: Ints,
    patient_states: States,
    starts: Ints,
    ordered: Ints,
    tallies: Floats,
    risks: Floats,
    min_members: float,
) -> tuple[float, int, int, int]:
    """The cost, feature and two ends of the lowest-cost range of states that includes the patient's."""
    best = (np.inf, -1, 0, 0)
    running = np.zeros((ordered.max() + 2, tallies.shape[1]))
    for feature in features:
        state = np.int64(patient_states[feature])
        bottom, top = (0, ordered[feature] - 1) if state < ordered[feature] else (state, state)
        for place in range(top + 1 - bottom):
            own = starts[feature] + bottom + place
            for moment in range(tallies.shape[1]):
                running[place + 1, moment] = running[place, moment] + tallies[own, moment]
        for lowest in range(state, bottom - 1, -1):
            for highest in range(state, top + 1):
                first = int(lowest - bottom)
                stop = int(highest + 1 - bottom)
                rows = running[stop, ROWS] - running[first, ROWS]
                # A range of every value would say only that the variable was recorded.
                if rows >= min_members and (lowest > 0 or highest != ordered[feature] - 1):
                    cost = _cost(running, first, stop, risks)
                    if cost < best[0]:
                        best = (cost, feature, lowest, highest)
    return best


@kernel
def within(members: Ints, states: States, lowest: int, highest: int) -> Ints:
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
    index: Index, patient_states: States, candidates: Ints, risks: Floats, max_conditions: int
) -> tuple[Ints, Floats]:
    """Each group's conditions, as (feature, lowest state, highest state) or -1s, and its cost.

    Conditions on the `candidates` features are added greedily, and each group opens with another feature.
    """
    conditions = np.full((STARTS, max_conditions, 3), -1)
    costs = np.full(STARTS, np.inf)
    first_candidates = candidates = candidates[patient_states[candidates] >= 0]
    for group in range(STARTS):
        members = np.empty(0, np.int64)
        features = first_candidates
        counted = index.tallies
        min_rows = float(index.min_members)
        for step in range(min(max_conditions, len(candidates))):
            if step:
                counted = _tally(members, features, index.states, index.starts, index.moments)
                min_rows = index.min_members * max(1.0, len(members) / MAX_TALLIED)
            cost, feature, lowest, highest = _best_condition(
                features, patient_states, index.starts, index.ordered, counted, risks, min_rows
            )
            if not cost < (1 - MIN_GAIN) * costs[group]:
                break
            costs[group] = cost
            conditions[group, step] = feature, lowest, highest
            if not step:
                sizes = index.tallies[index.starts[feature] :, ROWS]
                members = index.by_state[feature, int(sizes[:lowest].sum()) : int(sizes[: highest + 1].sum())]
                first_candidates = first_candidates[first_candidates != feature]
                features = candidates[candidates != feature]
            elif step + 1 < max_conditions:
                features = features[features != feature]
                members = within(members, index.by_feature[feature], lowest, highest)
    return conditions, costs


@kernel
def unrevealing(passing: Bits, min_excluded: float) -> Flags:
    """Which of some conditions to keep, so that none keeps out only a few rows that meet all the others.

    Subtracting the counts of two answers, with and without it, would reveal those patients' outcomes.
    `passing` is (conditions, words).
    """
    is_kept = np.ones(len(passing), np.bool_)
    for _ in range(len(passing) - 1):
        weakest = -1
        fewest = min_excluded
        for condition in range(len(passing)):
            excluded = 0
            for word in range(passing.shape[1]):
                bits = ~passing[condition, word]
                for other in range(len(passing)):
                    if other != condition and is_kept[other]:
                        bits &= passing[other, word]
                excluded += popcount(bits)
            if is_kept[condition] and excluded < fewest:
                weakest = condition
                fewest = excluded
        if weakest < 0:
            break
        is_kept[weakest] = False
    return is_kept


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
