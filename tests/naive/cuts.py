"""Discretisation by recursion, and by trying every set of cuts. A cut is given as the value below it."""

from itertools import combinations, pairwise
from math import comb, exp, inf, log, log2

from tests.naive.scores import entropy, log_marginal


def _counts(pairs, classes):
    return [sum(outcome == k for _, outcome in pairs) for k in range(classes)]


def mdl(pairs, classes):
    def sides(cut):
        return [pair for pair in pairs if pair[0] <= cut], [pair for pair in pairs if pair[0] > cut]

    def spread(part):
        return entropy(_counts(part, classes))

    def present(part):
        return len({outcome for _, outcome in part})

    def gain(cut):
        return round(spread(pairs) - sum(len(side) * spread(side) for side in sides(cut)) / len(pairs), 12)

    candidates = sorted({value for value, _ in pairs})[:-1]
    if not candidates:
        return []
    cut = max(candidates, key=gain)
    left, right = sides(cut)
    cost = log2(len(pairs) - 1) + log2(3 ** present(pairs) - 2) - present(pairs) * spread(pairs)
    cost += present(left) * spread(left) + present(right) * spread(right)
    return [*mdl(left, classes), cut, *mdl(right, classes)] if gain(cut) > cost / len(pairs) else []


def ebd_score(pairs, classes, cuts, prior):
    score = sum(
        log_marginal(_counts([pair for pair in pairs if low < pair[0] <= high], classes))
        for low, high in pairwise([-inf, *cuts, inf])
    )
    if prior == "thesis":
        return score - log(len(pairs) * comb(len(pairs) + len(cuts), len(cuts)))
    values = sorted({value for value, _ in pairs})
    for low, high in pairwise(values):
        uncut = exp(-0.5 * (high - low) / (values[-1] - values[0]))
        score += log(1 - uncut if low in cuts else uncut)
    return score


def ebd(pairs, classes, prior):
    candidates = sorted({value for value, _ in pairs})[:-1]
    choices = [list(cuts) for size in range(len(candidates) + 1) for cuts in combinations(candidates, size)]
    return max(choices, key=lambda cuts: ebd_score(pairs, classes, cuts, prior))
