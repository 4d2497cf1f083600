"""Made-up predictions with known true risks, for testing the measures."""

import numpy as np

from bedside.evaluation.measures.accuracy import squared_errors
from bedside.evaluation.measures.predictions import HeldOutPredictions


def make_predictions(probabilities, outcomes, clusters=None, repeats=1):
    """One column of probabilities is taken as the risks of class 1, the event."""
    probabilities, outcomes = np.asarray(probabilities, dtype=float), np.asarray(outcomes)
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    even = np.full_like(probabilities, 1 / probabilities.shape[1])
    clusters = np.arange(len(outcomes)) if clusters is None else clusters
    return HeldOutPredictions(probabilities, outcomes, 1, squared_errors(even, outcomes), clusters, repeats)


def random_predictions(rows=400, classes=2, seed=0, sharpen=1.0, ties=False):
    """Calibrated, unless `sharpen` multiplies the log odds."""
    random = np.random.default_rng(seed)
    scores = random.normal(size=(rows, classes)) - 0.5 * np.arange(classes)
    if ties:
        scores = scores.round()
    outcomes = (scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    odds = np.exp(sharpen * (scores - scores[:, :1]))
    return make_predictions(odds / odds.sum(axis=1, keepdims=True), outcomes)
