"""Probabilities and log odds, and the Normal and Beta intervals of a risk."""

from functools import lru_cache
from math import exp, log
from statistics import NormalDist

import numpy as np

from bedside.data import Floats
from bedside.kernels.scores import normalise
from bedside.methods.method import INTERVAL_MASS

INTERVAL_Z = NormalDist().inv_cdf(0.5 + INTERVAL_MASS / 2)
# Log odds past this would round to a probability of 1.
MAX_LOG_ODDS = 30.0


def softmax(scores: Floats) -> Floats:
    """Log weights to probabilities along the last axis, never 0 or 1."""
    shares = np.array(scores, np.float64, order="C")
    normalise(shares.reshape(-1, shares.shape[-1]), MAX_LOG_ODDS)
    return shares


def log_odds(probability: float) -> float:
    return log(probability / (1 - probability))


def normal_interval(probability: float, standard_error: float) -> tuple[float, float]:
    """The central interval of a Normal in the log odds. It holds the probability."""
    centre = log_odds(probability)
    reach = INTERVAL_Z * standard_error
    low, high = (
        1 / (1 + exp(-end)) for end in (max(centre - reach, -MAX_LOG_ODDS), min(centre + reach, MAX_LOG_ODDS))
    )
    return min(low, probability), max(high, probability)


def damping(variances: Floats) -> Floats:
    """How much averaging over a Normal spread in the log odds draws them toward zero (MacKay 1992)."""
    factors: Floats = 1 / np.sqrt(1 + np.pi / 8 * variances)
    return factors


TAIL = (1 - INTERVAL_MASS) / 2
# No count rules an outcome in or out.
EDGE = 1e-9
# Shrinking a group's rate steadies it but also biases it, so for an interval the broader group counts as
# no more than this many patients.
MAX_BORROWED = 4.0
# A search picks the group that stands out, so its rate is less sure than its size suggests. In simulations,
# counting each patient as this much brought the coverage near the interval's mass.
SELECTED_GROUP_WEIGHT = 0.5


def patient_interval(probability: float, weight: float, variance: float) -> tuple[float, float]:
    """For one member of a group, given the variance of the log odds within it. See `beta_interval`."""
    spread = 1 / (weight + 1) + variance * probability * (1 - probability)
    return beta_interval(probability, max(1 / spread - 1, min(weight, 1)))


@lru_cache(maxsize=1 << 14)
def beta_interval(probability: float, weight: float) -> tuple[float, float]:
    """The central interval of the Beta with this mean, widened if need be to hold the mean.

    `weight` is the patients counted plus the prior's: the sum of a Dirichlet's parameters.
    """
    from scipy.special import betaincinv

    low, high = betaincinv(probability * weight, (1 - probability) * weight, (TAIL, 1 - TAIL)).tolist()
    return min(max(low, EDGE), probability), max(min(high, 1 - EDGE), probability)
