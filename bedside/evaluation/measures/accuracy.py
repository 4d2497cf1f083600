"""Measures of discrimination and overall accuracy. Each is None where the data do not define it."""

from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.evaluation.measures.predictions import HeldOutPredictions, Ties, ties_of


class Statistic(NamedTuple):
    """A measure's point estimate, with what its standard error is computed from."""

    value: float
    # The empirical influence function times each prediction's weight. Its sum of squares is the variance.
    influence: Floats


def weighted_mean(terms: Floats | Flags, weights: Floats) -> Statistic:
    """The mean of `terms`, under weights that sum to 1."""
    mean = float(weights @ terms)
    return Statistic(mean, (terms - mean) * weights)


def ratio_statistic(numerator: Statistic, denominator: Statistic) -> Statistic:
    """The ratio of two statistics, with its influence function by the delta method."""
    ratio = numerator.value / denominator.value
    return Statistic(ratio, (numerator.influence - ratio * denominator.influence) / denominator.value)


def error(predictions: HeldOutPredictions) -> Statistic:
    """The misclassification rate of predicting each patient's likeliest class."""
    return weighted_mean(predictions.predicted_classes != predictions.outcomes, predictions.weights)


def log_loss(predictions: HeldOutPredictions) -> Statistic:
    """The mean negative log likelihood, in natural logarithms."""
    of_true_class = predictions.probabilities[np.arange(len(predictions)), predictions.outcomes]
    return weighted_mean(-np.log(np.maximum(of_true_class, np.finfo(np.float64).eps)), predictions.weights)


def squared_errors(probabilities: Floats, outcomes: Ints) -> Floats:
    """Each patient's Brier score: summed over the classes, or with two classes the event's alone."""
    classes = probabilities.shape[1]
    residuals = probabilities - (outcomes[:, None] == np.arange(classes))
    errors: Floats = np.einsum("ij,ij->i", residuals, residuals)
    return errors / 2 if classes == 2 else errors


def base_rate_errors(rates: Floats, outcomes: Ints) -> Floats:
    """The squared errors of giving every patient the same probabilities."""
    classes = len(rates)
    return squared_errors(np.tile(rates, (classes, 1)), np.arange(classes))[outcomes]


def brier(predictions: HeldOutPredictions) -> Statistic:
    """The Brier (1950) score. Under censoring it is the IPCW form of Graf and others (1999)."""
    return weighted_mean(squared_errors(predictions.probabilities, predictions.outcomes), predictions.weights)


def brier_skill(predictions: HeldOutPredictions) -> Statistic | None:
    """The scaled Brier score: 1 - Brier / the Brier score of predicting the base rate for everyone."""
    errors = predictions.null_errors
    if errors is None:
        if np.count_nonzero(predictions.known_counts) < 2:
            return None
        errors = base_rate_errors(predictions.confusion.sum(axis=1), predictions.outcomes)
    ratio = ratio_statistic(brier(predictions), weighted_mean(errors, predictions.weights))
    return Statistic(1 - ratio.value, -ratio.influence)


def auc(predictions: HeldOutPredictions) -> Statistic | None:
    """The area under the ROC curve. With several classes, the mean over their pairs (Hand and Till 2001).

    Under censoring it is the IPCW cumulative/dynamic AUC at the horizon, with competing events among the
    controls (Blanche, Dartigues and Jacqmin-Gadda 2013).
    """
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
    return Statistic(value / len(present), influence / len(present))


def class_auc(ties: Ties, outcomes: Ints, positive: int, weights: Floats | None = None) -> Statistic:
    """One class's mean AUC against each other class. Its influence comes from DeLong's (1988) placements."""
    totals = np.bincount(outcomes, weights)
    within_class = (1 if weights is None else weights) / np.where(totals > 0, totals, 1)[outcomes]
    is_positive = outcomes == positive
    # The cases weigh 1 in all, and so do the controls, shared equally between their classes.
    shares = within_class / np.where(is_positive, 1, np.count_nonzero(totals) - 1)
    cases = np.bincount(ties.ranks, shares * is_positive)
    controls = np.bincount(ties.ranks, shares * ~is_positive)
    controls_below = controls.cumsum() - controls / 2
    cases_above = 1 - cases.cumsum() + cases / 2
    placements = np.where(is_positive, controls_below[ties.ranks], cases_above[ties.ranks])
    class_means = np.bincount(outcomes, placements * within_class)
    value = min(float(class_means[positive]), 1.0)
    return Statistic(value, shares * (placements - class_means[outcomes]))


def balanced_accuracy(predictions: HeldOutPredictions) -> Statistic | None:
    """The mean over classes of (sensitivity + specificity) / 2, as in Lustgarten (2009)."""
    confusion = predictions.confusion
    shares = confusion.sum(axis=1)
    present = np.flatnonzero(shares)
    if len(present) < 2:
        return None
    value = 0.0
    gradient = np.zeros_like(confusion)
    for positive in present:
        is_positive = np.arange(len(shares)) == positive
        is_right = is_positive[:, None] == is_positive
        for side in (is_positive, ~is_positive):
            share = shares[side].sum()
            rate = (confusion * is_right)[side].sum() / share
            value += rate
            gradient[side] += (is_right[side] - rate) / share
    return _from_confusion(predictions, value / (2 * len(present)), gradient / (2 * len(present)))


def rci(predictions: HeldOutPredictions) -> Statistic | None:
    """Relative classifier information (Sindhwani and others 2001), as a percentage.

    That is the mutual information of the true and the predicted class, over the true class's entropy.
    """
    confusion = predictions.confusion
    shares = confusion.sum(axis=1, keepdims=True)
    if np.count_nonzero(shares) < 2:
        return None
    # Empty cells weigh nothing, whatever their logarithm.
    with np.errstate(divide="ignore", invalid="ignore"):
        surprisal = np.where(confusion > 0, -np.log(shares), 0)
        conditional_surprisal = np.where(confusion > 0, -np.log(confusion / confusion.sum(axis=0)), 0)
    entropy = (confusion * surprisal).sum()
    ratio = min((confusion * conditional_surprisal).sum() / entropy, 1.0)
    return _from_confusion(
        predictions, 100 * (1 - ratio), 100 * (ratio * surprisal - conditional_surprisal) / entropy
    )


def _from_confusion(predictions: HeldOutPredictions, value: float, gradient: Floats) -> Statistic:
    """A function of the confusion matrix as a statistic, by the delta method from its `gradient`."""
    return Statistic(
        float(value), gradient[predictions.outcomes, predictions.predicted_classes] * predictions.weights
    )
