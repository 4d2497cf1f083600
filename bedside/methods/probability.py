"""Probabilities and log odds, and the Normal and Beta intervals of a risk."""

from functools import lru_cache
from math import exp, log
from statistics import NormalDist

import numpy as np

from bedside.data import Floats
from bedside.kernels.scores import normalise
from bedside.methods.method import INTERVAL_MASS

# The half width of a Normal interval, in standard errors.
INTERVAL_Z = NormalDist().inv_cdf(0.5 + INTERVAL_MASS / 2)
# Log odds past this would round to a probability of 1.
MAX_LOG_ODDS = 30.0


def softmax(scores: Floats) -> Floats:
    """Probabilities in proportion to exp(scores) along the last axis, never 0 or 1."""
    shares = np.array(scores, np.float64, order="C")
    normalise(shares.reshape(-1, shares.shape[-1]), MAX_LOG_ODDS)
    return shares


def log_odds(probability: float) -> float:
    return log(probability / (1 - probability))


def normal_interval(probability: float, standard_error: float) -> tuple[float, float]:
    """The Wald interval on the log odds scale, as probabilities. It holds the probability."""
    centre = log_odds(probability)
    half_width = INTERVAL_Z * standard_error
    low, high = (
        1 / (1 + exp(-end))
        for end in (max(centre - half_width, -MAX_LOG_ODDS), min(centre + half_width, MAX_LOG_ODDS))
    )
    return min(low, probability), max(high, probability)


def attenuation(variances: Floats) -> Floats:
    """The factor 1 / √(1 + π variance / 8) by which averaging over Normal log odds shrinks them.

    This is the probit approximation to the logistic-normal integral (MacKay 1992).
    """
    factors: Floats = 1 / np.sqrt(1 + np.pi / 8 * variances)
    return factors


TAIL = (1 - INTERVAL_MASS) / 2
# An interval's ends stay this far from 0 and 1, since no count rules an outcome in or out.
EDGE = 1e-9
# Shrinking a group's rate steadies it but also biases it, so for an interval the broader group counts as
# no more than this many patients.
MAX_BORROWED = 4.0
# A search selects the most extreme group, so its rate is less precise than its size suggests.
# In simulations, counting each patient as this much brought the coverage near the interval's mass.
SELECTED_GROUP_WEIGHT = 0.5


def patient_interval(probability: float, weight: float, variance: float) -> tuple[float, float]:
    """The Beta interval for one member of a group, whose log odds vary within it by `variance`.

    The Beta's variance is that of the group's rate plus, by the delta method, that between its members. See
    `beta_interval` for `weight`.
    """
    relative_variance = 1 / (weight + 1) + variance * probability * (1 - probability)
    return beta_interval(probability, max(1 / relative_variance - 1, min(weight, 1)))


@lru_cache(maxsize=1 << 14)
def beta_interval(probability: float, weight: float) -> tuple[float, float]:
    """The central interval of the Beta with this mean, widened if need be to hold the mean.

    `weight` is the patients counted plus the prior's: the sum of a Dirichlet's parameters.
    """
    from scipy.special import betaincinv

    low, high = betaincinv(probability * weight, (1 - probability) * weight, (TAIL, 1 - TAIL)).tolist()
    return min(max(low, EDGE), probability), max(min(high, 1 - EDGE), probability)
