"""Scores of class counts (marginal likelihood and entropy), and the softmax."""

import math

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.compile import inlined, kernel

# Scores this close are equal: rounding must not break a tie.
TIE = 1e-9


@kernel
def marginal_table(prior: float, classes: int, rows: int) -> Floats:
    """The log-gamma terms of `log_marginal` for up to `rows` rows, with a symmetric Dirichlet prior.

    Row 0 is ln Γ(a + n) − ln Γ(a), and row 1 is ln Γ(Ka + n) − ln Γ(Ka), for a prior of a in each of K
    classes. Looking them up is ten times as fast as computing them.
    """
    table = np.empty((2, rows + 1))
    for count in range(rows + 1):
        table[0, count] = math.lgamma(prior + count) - math.lgamma(prior)
        table[1, count] = math.lgamma(classes * prior + count) - math.lgamma(classes * prior)
    return table


@inlined
def log_marginal(counts: Ints, table: Floats) -> float:
    """The log Dirichlet-multinomial marginal likelihood of class counts (Cooper and Herskovits 1992)."""
    total = 0
    score = 0.0
    for count in counts:
        total += count
        score += table[0, count]
    return score - float(table[1, total])


@inlined
def entropy(counts: Ints) -> float:
    """The Shannon entropy of class counts, in bits. It is zero if there are none."""
    total = 0
    weighted = 0.0
    for count in counts:
        if count > 0:
            total += count
            weighted += count * math.log2(count)
    return math.log2(total) - weighted / total if total else 0.0


@kernel
def normalise(scores: Floats, max_gap: float) -> None:
    """Overwrite (rows, classes) scores with their softmax.

    A score more than `max_gap` below its row's highest is first raised to that.
    """
    for row in range(len(scores)):
        highest = -np.inf
        total = 0.0
        for outcome in range(scores.shape[1]):
            highest = max(highest, scores[row, outcome])
        for outcome in range(scores.shape[1]):
            gap = scores[row, outcome] - highest
            scores[row, outcome] = np.exp(-max_gap if gap < -max_gap else gap)
            total += scores[row, outcome]
        for outcome in range(scores.shape[1]):
            scores[row, outcome] /= total
