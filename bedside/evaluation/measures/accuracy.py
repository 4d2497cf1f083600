"""Measures of discrimination and overall accuracy. Each is None where the data do not define it."""

from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.evaluation.measures.predictions import HeldOutPredictions, Ties, ties_of


class Measured(NamedTuple):
    value: float
    # Each prediction's share of the value's sampling error, to first order. Intervals come from these.
    influence: Floats


def mean_of(terms: Floats | Flags, weights: Floats) -> Measured:
    """The weights sum to 1."""
    mean = float(weights @ terms)
    return Measured(mean, (terms - mean) * weights)


def ratio_of(above: Measured, below: Measured) -> Measured:
    ratio = above.value / below.value
    return Measured(ratio, (above.influence - ratio * below.influence) / below.value)


def error(predictions: HeldOutPredictions) -> Measured:
    return mean_of(predictions.guesses != predictions.outcomes, predictions.weights)


def log_loss(predictions: HeldOutPredictions) -> Measured:
    given = predictions.probabilities[np.arange(len(predictions)), predictions.outcomes]
    return mean_of(-np.log(np.maximum(given, np.finfo(np.float64).eps)), predictions.weights)


def squared_errors(probabilities: Floats, outcomes: Ints) -> Floats:
    """Summed over the classes; with two classes, counted once, as is usual."""
    classes = probabilities.shape[1]
    misses = probabilities - (outcomes[:, None] == np.arange(classes))
    errors: Floats = np.einsum("ij,ij->i", misses, misses)
    return errors / 2 if classes == 2 else errors


def base_rate_errors(rates: Floats, outcomes: Ints) -> Floats:
    """The squared errors of giving every patient the same probabilities."""
    classes = len(rates)
    return squared_errors(np.tile(rates, (classes, 1)), np.arange(classes))[outcomes]


def brier(predictions: HeldOutPredictions) -> Measured:
    return mean_of(squared_errors(predictions.probabilities, predictions.outcomes), predictions.weights)


def brier_skill(predictions: HeldOutPredictions) -> Measured | None:
    errors = predictions.base_errors
    if errors is None:
        if np.count_nonzero(predictions.known_counts) < 2:
            return None
        errors = base_rate_errors(predictions.confusion.sum(axis=1), predictions.outcomes)
    left = ratio_of(brier(predictions), mean_of(errors, predictions.weights))
    return Measured(1 - left.value, -left.influence)


def auc(predictions: HeldOutPredictions) -> Measured | None:
    """With several classes, the mean over pairs of those present (Hand and Till 2001)."""
    outcomes = predictions.outcomes
    weights = predictions.weights
    present = np.flatnonzero(predictions.known_counts).tolist()
    if len(present) < 2:
        return None
    if predictions.probabilities.shape[1] == 2:
        return class_auc(predictions.ties, outcomes, predictions.event, weights)
    value = 0.0
    influence = np.zeros(len(predictions))
    for positive in present:
        part = class_auc(ties_of(predictions.probabilities[:, positive]), outcomes, positive, weights)
        value += part.value
        influence += part.influence
    return Measured(value / len(present), influence / len(present))


def class_auc(ties: Ties, outcomes: Ints, positive: int, weights: Floats | None = None) -> Measured:
    """One class's mean AUC against each other class, with DeLong's (1988) placements as influence."""
    totals = np.bincount(outcomes, weights)
    within_class = (1 if weights is None else weights) / np.where(totals > 0, totals, 1)[outcomes]
    is_positive = outcomes == positive
    # The positives weigh 1 in all, and so do the others, shared equally between their classes.
    shares = within_class / np.where(is_positive, 1, np.count_nonzero(totals) - 1)
    positives = np.bincount(ties.ranks, shares * is_positive)
    others = np.bincount(ties.ranks, shares * ~is_positive)
    others_below = others.cumsum() - others / 2
    positives_above = 1 - positives.cumsum() + positives / 2
    placements = np.where(is_positive, others_below[ties.ranks], positives_above[ties.ranks])
    class_means = np.bincount(outcomes, placements * within_class)
    value = min(float(class_means[positive]), 1.0)
    return Measured(value, shares * (placements - class_means[outcomes]))


def balanced_accuracy(predictions: HeldOutPredictions) -> Measured | None:
    """The mean over classes of (sensitivity + specificity) / 2, as in Lustgarten (2009)."""
    confusion = predictions.confusion
    shares = confusion.sum(axis=1)
    present = np.flatnonzero(shares)
    if len(present) < 2:
        return None
    value = 0.0
    slopes = np.zeros_like(confusion)
    for positive in present:
        is_positive = np.arange(len(shares)) == positive
        is_right = is_positive[:, None] == is_positive
        for side in (is_positive, ~is_positive):
            share = shares[side].sum()
            rate = (confusion * is_right)[side].sum() / share
            value += rate
            slopes[side] += (is_right[side] - rate) / share
    return _from_confusion(predictions, value / (2 * len(present)), slopes / (2 * len(present)))


def rci(predictions: HeldOutPredictions) -> Measured | None:
    """Relative classifier information: the percentage of the outcome's entropy that the guess removes."""
    confusion = predictions.confusion
    shares = confusion.sum(axis=1, keepdims=True)
    if np.count_nonzero(shares) < 2:
        return None
    # Empty cells weigh nothing, whatever their logarithm.
    with np.errstate(divide="ignore", invalid="ignore"):
        before = np.where(confusion > 0, -np.log(shares), 0)
        after = np.where(confusion > 0, -np.log(confusion / confusion.sum(axis=0)), 0)
    entropy = (confusion * before).sum()
    left = min((confusion * after).sum() / entropy, 1.0)
    return _from_confusion(predictions, 100 * (1 - left), 100 * (left * before - after) / entropy)


def _from_confusion(predictions: HeldOutPredictions, value: float, slopes: Floats) -> Measured:
    """`slopes` holds the value's derivative with respect to each cell's share."""
    return Measured(float(value), slopes[predictions.outcomes, predictions.guesses] * predictions.weights)
