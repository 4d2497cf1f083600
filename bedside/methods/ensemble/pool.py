"""Pooling the members' probabilities: log p = log base + Σ weight × (log member − log base), normalised."""

from typing import NamedTuple

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.odds import softmax

# Prior standard deviations: of the weights' sum, which recalibrates, and of how it is shared out.
_SUM_DOUBT, _SHARE_DOUBT = 0.3, 0.25


class Fit(NamedTuple):
    weights: Floats
    # The log likelihood gained over the base rates, less the prior's penalty.
    gain: float


def pool(members: Floats, weights: Floats, base_rates: Floats) -> Floats:
    """(members, ..., classes) to (..., classes)."""
    lifts = np.log(members / base_rates)
    return softmax(
        np.log(base_rates) + sum(weight * lift for weight, lift in zip(weights, lifts, strict=True))
    )


def fit_weights(members: Floats, outcomes: Ints, base_rates: Floats, expected: Floats) -> Fit:
    """The most probable weights, none negative, given (members, rows, classes) of held-out predictions."""
    from scipy.optimize import minimize

    lifts, rows = np.log(members / base_rates), np.arange(len(outcomes))
    precision = (np.eye(len(expected)) - 1 / len(expected)) / _SHARE_DOUBT**2 + 1 / _SUM_DOUBT**2

    def loss(weights: Floats) -> tuple[float, Floats]:
        pooled, pull = pool(members, weights, base_rates), precision @ (weights - expected)
        value = (weights - expected) @ pull / 2 - np.log(pooled[rows, outcomes]).sum()
        pooled[rows, outcomes] -= 1
        return float(value), pull + (lifts * pooled).sum(axis=(1, 2))

    found = minimize(loss, expected, jac=True, bounds=[(0, None)] * len(expected))
    return Fit(found.x, -np.log(base_rates[outcomes]).sum() - found.fun)
