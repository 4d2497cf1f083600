"""95% intervals. They allow for chance in who was scored, not in whom the model learnt from."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from bedside.data import Floats
from bedside.evaluation.measures.accuracy import Measured
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.evaluation.results import IntervalEstimate

CONFIDENCE = 0.95

# From a value, the half-width of its plain interval, and that half-width for one coin toss a patient.
Shape: TypeAlias = Callable[[float, float, float], tuple[float, float]]


def symmetric(value: float, margin: float, _toss: float) -> tuple[float, float]:
    return value - margin, value + margin


def positive(value: float, margin: float, _toss: float) -> tuple[float, float]:
    """Symmetric in the logarithm, since a loss is skewed and cannot fall below zero."""
    factor = math.exp(min(margin / value, 20)) if value > 0 else 1
    return value / factor, value * factor


def skill(value: float, margin: float, toss: float) -> tuple[float, float]:
    low, high = positive(1 - value, margin, toss)
    return 1 - high, 1 - low


def share(value: float, margin: float, toss: float) -> tuple[float, float]:
    """Wilson's interval, at the sample size that the margin implies. A perfect score still has width."""
    spread = value * (1 - value)
    weight = margin**2 / spread if min(margin, spread) > 1e-9 else toss**2
    centre = value + weight / 2
    half = math.sqrt(weight * max(spread, 0) + weight**2 / 4)
    return max((centre - half) / (1 + weight), 0.0), min((centre + half) / (1 + weight), 1.0)


def percentage(value: float, margin: float, toss: float) -> tuple[float, float]:
    low, high = share(value / 100, margin / 100, toss)
    return 100 * low, 100 * high


def t_quantile(degrees: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, (1 + CONFIDENCE) / 2))


def estimate(
    measured: Measured | None, predictions: HeldOutPredictions, shape: Shape, by_class: bool = False
) -> IntervalEstimate:
    """Sum the influence within clusters, so that repeats and grouped rows add no false precision.

    A measure taken `by_class` is only as sure as its rarest class allows.
    """
    if measured is None:
        return {"value": None, "low": None, "high": None}
    value = measured.value
    clusters = predictions.cluster_count
    if clusters < 2:
        return {"value": value, "low": None, "high": None}
    sums = np.bincount(predictions.clusters, _free_influence(measured, predictions))
    quantile = t_quantile(clusters - 1)
    margin = quantile * math.sqrt(sums @ sums * clusters / (clusters - 1))
    counts = predictions.known_counts
    patients = (counts[counts > 0].min() if by_class else counts.sum()) / predictions.repeats
    low, high = shape(value, margin, quantile / math.sqrt(patients))
    if low == high:
        return {"value": value, "low": None, "high": None}
    return {"value": value, "low": min(low, value), "high": max(high, value)}


def _free_influence(measured: Measured, predictions: HeldOutPredictions) -> Floats:
    """In an enriched sample the classes' weights are given, so chance acts only within each class."""
    if predictions.class_weights is None:
        return measured.influence
    outcomes = predictions.outcomes
    means = np.bincount(outcomes, measured.influence) / np.maximum(np.bincount(outcomes), 1)
    return measured.influence - means[outcomes]
