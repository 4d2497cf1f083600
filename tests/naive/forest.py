"""One patient's random paths, grown on plain lists of rows."""

from math import ceil, sqrt

import numpy as np

from bedside.kernels.forest import MAX_STEPS


def splitmix(seed, place):
    bits = (seed + place * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return (bits ^ bits >> 31) >> 2


def below(limit, bits):
    return bits % 2**31 * limit // 2**31


def information(outcomes):
    counts = np.unique(outcomes, return_counts=True)[1]
    return -(counts * np.log(counts / max(1, len(outcomes)))).sum()


def options(bins, states, rows, position, seed, breadth):
    """Each drawn test's move, the rows on the patient's side of it, and those on the other."""
    ramp = (below(2**20, splitmix(seed, 0)) + 0.5) / 2**20
    left, place = ceil(breadth * sqrt((~np.isnan(position)).sum())), 0
    while left:
        place += 1
        bits = splitmix(seed, place)
        feature = below(len(bins), bits)
        if np.isnan(position[feature]):
            continue
        left -= 1
        ordered = bool(bins.is_number[feature])
        state = below(int(bins.arities[feature]) - ordered, bits >> 31)
        known = rows[states[rows, feature] >= 0]
        passing = states[known, feature] <= state if ordered else states[known, feature] == state
        passes = bool(position[feature] < state + ramp if ordered else position[feature] == state)
        move = 2 * (int(bins.arities[:feature].sum()) + state) + passes
        yield move, known[passing == passes], known[passing != passes]


def gain(outcomes, own, rest):
    return information(outcomes[[*own, *rest]]) - information(outcomes[own]) - information(outcomes[rest])


def path_estimate(cohort, bins, rows, position, path, growth):
    """Also says whether two tests tied, since rounding then decides between them."""
    states, outcomes, weights = bins.states(cohort.values), cohort.outcomes, np.ones(len(cohort))
    estimate, seed, tied = cohort.base_rates, splitmix(0, path + 1), False
    for step in range(MAX_STEPS):
        if growth.draws_by_depth:
            seed = splitmix(splitmix(0, path + 1), -1 - step)
        sides = {move: split for move, *split in options(bins, states, rows, position, seed, growth.breadth)}
        gains = {move: gain(outcomes, *split) for move, split in sides.items()}
        ranked = sorted(gains, key=lambda move: -gains[move])
        if not ranked or gains[ranked[0]] <= 1e-9:
            break
        tied |= len(ranked) > 1 and gains[ranked[0]] - gains[ranked[1]] < 1e-9
        own, rest = sides[ranked[0]]
        known = np.append(own, rest)
        before, have = (np.bincount(outcomes[some], minlength=len(estimate)) for some in (rows, known))
        weights[known] *= before[outcomes[known]] / have[outcomes[known]]
        rows, seed = own, splitmix(seed, -1 - ranked[0])
        counts = np.bincount(outcomes[rows], weights[rows], len(estimate)) / weights[known].mean()
        estimate = (counts + growth.strength * estimate) / (len(rows) + growth.strength)
        if len(rows) < growth.min_rows:
            break
    return estimate / estimate.sum(), tied
