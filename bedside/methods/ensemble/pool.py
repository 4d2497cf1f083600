"""Pooling the members' probabilities: log p = log base + Σ weight × (log member − log base), normalised.

Trees lean on a few variables, and suffer most when those are unknown; the forest searches among what is left.
So there are two rows of weights: for a complete patient, and for one of whom half of what matters is unknown.
"""

from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.methods.probability import softmax

# Prior standard deviations: of the weights' sum, which recalibrates; then of how far gaps change that sum,
# and how it is shared out.
_SUM_DEVIATION = 0.25
_CHANGE_DEVIATIONS = (0.2, 0.3)


class WeightPrior(NamedTuple):
    # (2, members)
    expected: Floats
    # The standard deviation of how a complete patient's weight is shared among the members.
    sharing: float

    def of(self, is_kept: Flags) -> "WeightPrior":
        return self._replace(expected=self.expected[:, is_kept])


class HeldOut(NamedTuple):
    """The members' predictions for rows that they have not seen."""

    # (members, rows, classes)
    members: Floats
    # For each row: the share of what matters that is unknown, its class, and how much it counts.
    gaps: Floats
    outcomes: Ints
    counts: Floats


class Fit(NamedTuple):
    # (2, members)
    weights: Floats
    # The log likelihood gained over the base rates, less the prior's penalty.
    gain: float


def weights_for(weights: Floats, gaps: Floats) -> Floats:
    """(members, patients), given the share of what matters that is unknown of each patient."""
    found: Floats = weights[0, :, None] + (weights[-1] - weights[0])[:, None] * np.minimum(2 * gaps, 1)
    return found


def pool(members: Floats, weights: Floats, base_rates: Floats) -> Floats:
    """(members, patients, classes) probabilities and (members, patients) weights, to (patients, classes)."""
    return softmax(np.log(base_rates) + (weights[..., None] * np.log(members / base_rates)).sum(axis=0))


def fit_weights(
    held_out: HeldOut, base_rates: Floats, prior: WeightPrior, least: Floats | float = 0.0
) -> Fit:
    """The most probable weights, none under `least`."""
    from scipy.optimize import minimize

    members, gaps, outcomes, counts = held_out
    count = len(members)
    expected = prior.expected
    start = np.log(base_rates)[:, None]
    # (2 × members, classes × rows): what each weight multiplies.
    log_odds_ratios = weights_for(np.eye(2), gaps)[:, None, None] * (
        np.log(members).transpose(0, 2, 1) - start
    )
    log_odds_ratios = log_odds_ratios.reshape(2 * count, -1)
    happened = outcomes == np.arange(len(base_rates))[:, None]
    complete, change = (
        (np.eye(count) - 1 / count) / sharing**2 + 1 / total**2
        for total, sharing in ((_SUM_DEVIATION, prior.sharing), _CHANGE_DEVIATIONS)
    )
    precision = np.block([[complete + change, -change], [-change, change]])

    def loss(weights: Floats) -> tuple[float, Floats]:
        pooled = softmax((start + (weights @ log_odds_ratios).reshape(happened.shape)).T).T
        pull = precision @ (weights - expected.ravel())
        value = (weights - expected.ravel()) @ pull / 2 - np.log(
            pooled[outcomes, np.arange(len(outcomes))]
        ) @ counts
        return float(value), pull + log_odds_ratios @ ((pooled - happened) * counts).ravel()

    bounds = [(low, None) for low in np.broadcast_to(least, expected.shape).ravel()]
    found = minimize(loss, expected.ravel(), jac=True, bounds=bounds)
    return Fit(found.x.reshape(2, count), -np.log(base_rates[outcomes]) @ counts - found.fun)
