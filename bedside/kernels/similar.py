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
LEAST_GAIN = 0.05
# How much the spread of the members' risks counts, against the distance of their mean.
SPREAD_WEIGHT = 0.15


@inlined
def _cost(rows: float, total: float, squares: float, risk: float) -> float:
    """The expected squared gap between a group's observed rate and the risk, plus a share of its spread."""
    mean = total / rows
    spread = squares / rows - mean * mean
    return (mean - risk) ** 2 + SPREAD_WEIGHT * spread + (mean * (1 - mean) + risk * (1 - risk)) / (2 * rows)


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
    features: Ints, own: States, starts: Ints, ordered: Ints, tallies: Floats, risk: float, fewest: float
) -> tuple[float, int, int, int]:
    """Of the ranges that hold the patient's own states, the cheapest: its cost, feature and two ends."""
    best = (np.inf, -1, 0, 0)
    for feature in features:
        state = np.int64(own[feature])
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
                if rows >= fewest and (lowest > 0 or highest != ordered[feature] - 1):
                    cost = _cost(rows, total, squares, risk)
                    if cost < best[0]:
                        best = (cost, feature, lowest, highest)
    return best


@kernel
def _within(members: Ints, states: States, lowest: int, highest: int) -> Ints:
    kept = np.empty(len(members), np.int64)
    count = 0
    for row in members:
        kept[np.uint64(count)] = row
        state = states[np.uint64(row)]
        count += (state >= lowest) & (state <= highest)
    return kept[:count]


@kernel
def nearest_groups(
    own: States,
    telling: Ints,
    risk: float,
    most: int,
    fewest: int,
    risks: Floats,
    states: States,
    by_feature: States,
    by_state: Ints,
    starts: Ints,
    ordered: Ints,
    tallies: Floats,
) -> tuple[Ints, Floats]:
    """Each group's conditions, as (feature, lowest state, highest state) or -1s, and its cost.

    Conditions on the `telling` features are added greedily, and each group opens with another feature.
    `by_feature` is `states` transposed. `by_state` has each feature's rows in order of state, then of risk.
    """
    conditions = np.full((most, MAX_CONDITIONS, 3), -1)
    costs = np.full(most, np.inf)
    openers = telling = telling[own[telling] >= 0]
    for group in range(most):
        members = np.empty(0, np.int64)
        features = openers
        counted = tallies
        least = float(fewest)
        for step in range(MAX_CONDITIONS):
            if step:
                counted = _tally(members, features, states, starts, risks)
                least = fewest * max(1.0, len(members) / MAX_TALLIED)
            cost, feature, lowest, highest = _best_condition(
                features, own, starts, ordered, counted, risk, least
            )
            if not cost < (1 - LEAST_GAIN) * costs[group]:
                break
            costs[group] = cost
            conditions[group, step] = feature, lowest, highest
            if not step:
                sizes = tallies[starts[feature] :, 0]
                members = by_state[feature, int(sizes[:lowest].sum()) : int(sizes[: highest + 1].sum())]
                openers = openers[openers != feature]
                features = telling[telling != feature]
            elif step + 1 < MAX_CONDITIONS:
                features = features[features != feature]
                members = _within(members, by_feature[feature], lowest, highest)
    return conditions, costs


@kernel
def kept_out_alone(passing: Bits) -> Ints:
    """For each of (conditions, words): the rows that fail it and meet all the others."""
    counts = np.zeros(len(passing), np.int64)
    for own in range(len(passing)):
        for word in range(passing.shape[1]):
            bits = ~passing[own, word]
            for other in range(len(passing)):
                if other != own:
                    bits &= passing[other, word]
            counts[own] += popcount(bits)
    return counts


@kernel
def count_members(members: Bits, outcomes: Ints, probabilities: Floats) -> tuple[Ints, Floats]:
    """The members of each status, and the mean of their probabilities, leaving out rows of NaN."""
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
