"""Measures of discrimination and overall accuracy. Each is None where the data do not define it."""

from typing import NamedTuple

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.evaluation.predictions import Predictions, Ties, ties_of


class Measured(NamedTuple):
    value: float
    # Each prediction's share of the value's sampling error, to first order. Intervals come from these.
    influence: Floats


def mean_of(terms: Floats) -> Measured:
    mean = float(terms.mean())
    return Measured(mean, (terms - mean) / len(terms))


def error(predictions: Predictions) -> Measured:
    return mean_of((predictions.guesses != predictions.outcomes).astype(np.float64))


def log_loss(predictions: Predictions) -> Measured:
    given = predictions.probabilities[np.arange(len(predictions)), predictions.outcomes]
    return mean_of(-np.log(np.maximum(given, np.finfo(np.float64).eps)))


def squared_errors(probabilities: Floats, outcomes: Ints) -> Floats:
    """Summed over the classes; with two classes, counted once, as is usual."""
    classes = probabilities.shape[1]
    misses = probabilities - (outcomes[:, None] == np.arange(classes))
    errors: Floats = np.einsum("ij,ij->i", misses, misses)
    return errors / 2 if classes == 2 else errors


def brier(predictions: Predictions) -> Measured:
    return mean_of(squared_errors(predictions.probabilities, predictions.outcomes))


def brier_skill(predictions: Predictions) -> Measured:
    model, base = brier(predictions), mean_of(predictions.base_errors)
    ratio = model.value / base.value
    return Measured(1 - ratio, (ratio * base.influence - model.influence) / base.value)


def auc(predictions: Predictions) -> Measured | None:
    """With several classes, the mean over pairs of those present (Hand and Till 2001)."""
    present = np.flatnonzero(np.bincount(predictions.outcomes)).tolist()
    if len(present) < 2:
        return None
    if predictions.probabilities.shape[1] == 2:
        return class_auc(predictions.ties, predictions.outcomes, predictions.event)
    value, influence = 0.0, np.zeros(len(predictions))
    for positive in present:
        part = class_auc(ties_of(predictions.probabilities[:, positive]), predictions.outcomes, positive)
        value += part.value
        influence += part.influence
    return Measured(value / len(present), influence / len(present))


def class_auc(ties: Ties, outcomes: Ints, positive: int) -> Measured:
    """One class's mean AUC against each other class, with DeLong's (1988) placements as influence."""
    counts = np.bincount(outcomes)
    is_positive = outcomes == positive
    # The positives weigh 1 in all, and so do the others, shared equally between their classes.
    weights = 1 / counts[outcomes] / np.where(is_positive, 1, np.count_nonzero(counts) - 1)
    positives = np.bincount(ties.ranks, weights * is_positive)
    others = np.bincount(ties.ranks, weights * ~is_positive)
    others_below = others.cumsum() - others / 2
    positives_above = 1 - positives.cumsum() + positives / 2
    placements = np.where(is_positive, others_below[ties.ranks], positives_above[ties.ranks])
    class_means = np.bincount(outcomes, placements) / np.maximum(counts, 1)
    value = min(float(class_means[positive]), 1.0)
    return Measured(value, weights * (placements - class_means[outcomes]))


def balanced_accuracy(predictions: Predictions) -> Measured | None:
    """The mean over classes of (sensitivity + specificity) / 2, as in Lustgarten (2009)."""
    confusion = predictions.confusion
    shares = confusion.sum(axis=1)
    present = np.flatnonzero(shares)
    if len(present) < 2:
        return None
    value, slopes = 0.0, np.zeros_like(confusion)
    for positive in present:
        is_positive = np.arange(len(shares)) == positive
        is_right = is_positive[:, None] == is_positive
        for side in (is_positive, ~is_positive):
            share = shares[side].sum()
            rate = (confusion * is_right)[side].sum() / share
            value += rate
            slopes[side] += (is_right[side] - rate) / share
    return _from_confusion(predictions, value / (2 * len(present)), slopes / (2 * len(present)))


def rci(predictions: Predictions) -> Measured | None:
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


def _from_confusion(predictions: Predictions, value: float, slopes: Floats) -> Measured:
    """`slopes` holds the value's derivative with respect to each cell's share."""
    return Measured(float(value), slopes[predictions.outcomes, predictions.guesses] / len(predictions))
