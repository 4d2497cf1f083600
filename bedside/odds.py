"""Between probabilities and log odds."""

from math import exp, log
from statistics import NormalDist

import numpy as np

from bedside.arrays import Floats
from bedside.kernels.odds import normalise
from bedside.methods.method import INTERVAL_MASS

DEVIATIONS = NormalDist().inv_cdf(0.5 + INTERVAL_MASS / 2)
# Log odds past this would round to a probability of 1.
SUREST = 30.0


def softmax(scores: Floats) -> Floats:
    """Log weights to probabilities along the last axis, never 0 or 1."""
    shares = np.array(scores, np.float64, order="C")
    normalise(shares.reshape(-1, shares.shape[-1]), SUREST)
    return shares


def log_odds(probability: float) -> float:
    return log(probability / (1 - probability))


def normal_interval(probability: float, deviation: float) -> tuple[float, float]:
    """The central interval of a Normal in the log odds. It holds the probability."""
    centre, reach = log_odds(probability), DEVIATIONS * deviation
    low, high = (1 / (1 + exp(-end)) for end in (max(centre - reach, -SUREST), min(centre + reach, SUREST)))
    return min(low, probability), max(high, probability)


def damping(variances: Floats) -> Floats:
    """How much averaging over a Normal spread in the log odds draws them toward zero (MacKay 1992)."""
    factors: Floats = 1 / np.sqrt(1 + np.pi / 8 * variances)
    return factors
