"""The steps of pooling that are the same for a class outcome and a timed one.

Members are combined by stacking: their weights are fitted to predictions for held-out rows. The two outcomes
differ in the scale that is pooled, log odds or log hazards, and in the likelihood of the weights.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints, Member

# The held-out log likelihood that counts as a gain. Few rows make the comparison noisy.
MIN_GAIN = 2.0


class WeightFit(NamedTuple):
    weights: Floats
    # At those weights, up to a constant.
    log_posterior: float


def weight_precision(members: int, sum_deviation: float, share_deviation: float) -> Floats:
    """The precision matrix of a Normal prior on the members' weights.

    It has one standard deviation for their sum, which acts as a calibration slope, and one for each weight's
    difference from their mean.
    """
    return (np.eye(members) - 1 / members) / share_deviation**2 + 1 / sum_deviation**2


def most_probable_weights(
    log_likelihood: Callable[[Floats], tuple[float, Floats]],
    mean: Floats,
    precision: Floats,
    bounds: Sequence[tuple[float, float | None]],
) -> WeightFit:
    """The posterior mode under a Normal prior, within bounds. `log_likelihood` also returns its gradient."""
    from scipy.optimize import minimize

    def loss(weights: Floats) -> tuple[float, Floats]:
        value, gradient = log_likelihood(weights)
        penalty_gradient = precision @ (weights - mean)
        return float((weights - mean) @ penalty_gradient / 2 - value), penalty_gradient - gradient

    found = minimize(loss, mean, jac=True, bounds=bounds)
    return WeightFit(found.x, -found.fun)


def pooled_contributions(
    members: Sequence[tuple[Ints, Floats]], weights: Iterable[float], width: int
) -> tuple[Ints, Floats]:
    """The columns that any member uses, out of `width`, and the weighted sum of their contributions.

    Each member gives its columns and their (columns, outputs) contributions.
    """
    totals = np.zeros((width, members[0][1].shape[1]))
    is_used = np.zeros(width, np.bool_)
    for weight, (columns, contributions) in zip(weights, members, strict=True):
        totals[columns] += weight * contributions
        is_used[columns] = True
    return np.flatnonzero(is_used), totals[is_used]


def member_entries(
    names: Iterable[str], weights: Iterable[float], probabilities: Floats, classes: Sequence[str]
) -> list[Member]:
    """An answer's `members`, from their (members, classes) probabilities."""
    return [
        {"method": name, "weight": weight, "probabilities": dict(zip(classes, own, strict=True))}
        for name, weight, own in zip(names, weights, probabilities.tolist(), strict=True)
    ]
