"""Logarithmic pooling: log p = log base + Σ weight × (log member − log base), normalised.

Trees lean on a few variables, and suffer most when those are unknown; the forest searches among what is left.
So there are two rows of weights: for a complete patient, and for one whose unknown variables hold half
of the importance.
"""

from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.methods.ensemble.stacking import (
    WeightFit,
    most_probable_weights,
    weight_precision,
)
from bedside.methods.probability import softmax

# Prior standard deviations: of the weights' sum, which recalibrates; then of how far unknowns change that
# sum, and how it is shared out.
_SUM_DEVIATION = 0.25
_CHANGE_DEVIATIONS = (0.2, 0.3)


class WeightPrior(NamedTuple):
    """The Normal prior of the members' weights."""

    # (2, members)
    mean: Floats
    # The standard deviation of how a complete patient's weight is shared among the members.
    share_deviation: float

    def for_members(self, is_kept: Flags) -> "WeightPrior":
        return self._replace(mean=self.mean[:, is_kept])


class HeldOut(NamedTuple):
    """The members' predictions for rows that they have not seen."""

    # (members, rows, classes)
    members: Floats
    # For each row: the share of the variables' importance that is unknown, its class, and its case weight.
    missing_shares: Floats
    outcomes: Ints
    row_weights: Floats


def weights_for(weights: Floats, missing_shares: Floats) -> Floats:
    """(members, patients) weights, interpolated between the two rows by the missing shares."""
    found: Floats = weights[0, :, None] + (weights[-1] - weights[0])[:, None] * np.minimum(
        2 * missing_shares, 1
    )
    return found


def pool(members: Floats, weights: Floats, base_rates: Floats) -> Floats:
    """The pool of (members, patients, classes) probabilities, given (members, patients) weights."""
    return softmax(np.log(base_rates) + (weights[..., None] * np.log(members / base_rates)).sum(axis=0))


def fit_weights(
    held_out: HeldOut, base_rates: Floats, prior: WeightPrior, minimum: Floats | float = 0.0
) -> WeightFit:
    """The most probable (2, members) weights, none under `minimum`, by the multinomial likelihood.

    The log posterior is counted from the log likelihood of the base rates, so it is the members' gain.
    """
    members, missing_shares, outcomes, row_weights = held_out
    count = len(members)
    log_base_rates = np.log(base_rates)[:, None]
    log_ratios = np.log(members).transpose(0, 2, 1) - log_base_rates
    # (2 × members, classes × rows): what each weight multiplies.
    design = (weights_for(np.eye(2), missing_shares)[:, None, None] * log_ratios).reshape(2 * count, -1)
    observed = outcomes == np.arange(len(base_rates))[:, None]

    def log_likelihood(weights: Floats) -> tuple[float, Floats]:
        pooled = softmax((log_base_rates + (weights @ design).reshape(observed.shape)).T).T
        value = np.log(pooled[outcomes, np.arange(len(outcomes))]) @ row_weights
        return float(value), design @ ((observed - pooled) * row_weights).ravel()

    # The prior is on the first row of weights, and on the second's difference from it.
    complete = weight_precision(count, _SUM_DEVIATION, prior.share_deviation)
    change = weight_precision(count, *_CHANGE_DEVIATIONS)
    precision = np.block([[complete + change, -change], [-change, change]])
    bounds = [(low, None) for low in np.broadcast_to(minimum, prior.mean.shape).ravel()]
    weights, log_posterior = most_probable_weights(log_likelihood, prior.mean.ravel(), precision, bounds)
    null_log_likelihood = float(np.log(base_rates[outcomes]) @ row_weights)
    return WeightFit(weights.reshape(2, count), log_posterior - null_log_likelihood)
