"""Measures of whether the event's predicted risks can be taken at face value."""

import numpy as np

from bedside.data import Floats
from bedside.evaluation.measures.accuracy import Measured, mean_of, ratio_of
from bedside.evaluation.measures.predictions import HeldOutPredictions, ties_of

CAL_RUN = 100
_NEWTON_STEPS = 100
_EDGE = 1e-12


def cal(predictions: HeldOutPredictions, run: int = CAL_RUN) -> Measured:
    """The mean gap between risk and event rate over each run of neighbours in risk (Caruana 2004)."""
    known = predictions.weights > 0
    risks = predictions.risks[known]
    events = predictions.events[known]
    weights = predictions.weights[known]
    scores, ranks = predictions.ties if known.all() else ties_of(risks)
    sizes = np.bincount(ranks)
    tie_weights = np.bincount(ranks, weights)
    # Tied risks share their event rate and their weight, so that the order of the rows cannot matter.
    gaps = np.repeat((scores * tie_weights - np.bincount(ranks, weights * events)) / sizes, sizes)
    # However often the patients were scored, a run holds the same number of them.
    run = min(run * predictions.repeats, len(gaps))
    run_gaps = _run_sums(gaps, run)
    total = _run_sums(np.repeat(tie_weights / sizes, sizes), run).sum()
    pulls = _run_sums(np.pad(np.sign(run_gaps), run - 1), run) / total
    tie_pulls = np.add.reduceat(pulls, sizes.cumsum() - sizes) / sizes
    own = tie_pulls[ranks] * (risks - events) * weights
    influence = np.zeros(len(predictions))
    influence[known] = own - own.sum() * weights
    return Measured(float(np.abs(run_gaps).sum() / total), influence)


def _run_sums(terms: Floats, run: int) -> Floats:
    totals = np.concatenate([[0], terms.cumsum()])
    sums: Floats = totals[run:] - totals[:-run]
    return sums


def observed_expected(predictions: HeldOutPredictions) -> Measured | None:
    """The event's rate over the mean risk. That mean includes the patients who were lost."""
    expected = mean_of(predictions.risks, predictions.shares)
    return ratio_of(mean_of(predictions.events, predictions.weights), expected) if expected.value else None


def calibration_slope(predictions: HeldOutPredictions) -> Measured | None:
    """The slope of a logistic regression of the event on the predicted log odds (Cox 1958)."""
    log_odds = _log_odds(predictions)
    events = predictions.events
    known = predictions.weights > 0
    ill = log_odds[known & events]
    well = log_odds[known & ~events]
    if not len(ill) or not len(well):
        return None
    if ill.min() >= well.max() or well.min() >= ill.max():
        return None  # The classes do not overlap, so no finite slope fits best.
    terms = np.stack([np.ones(len(events)), log_odds - log_odds.mean()])
    return _last_coefficient(terms, np.zeros(len(events)), predictions)


def calibration_intercept(predictions: HeldOutPredictions) -> Measured | None:
    """The shift in log odds that would make the mean risk equal the event rate."""
    if predictions.known_counts[predictions.event] in (0, predictions.known_counts.sum()):
        return None
    return _last_coefficient(np.ones((1, len(predictions))), _log_odds(predictions), predictions)


def _log_odds(predictions: HeldOutPredictions) -> Floats:
    risks = predictions.risks.clip(_EDGE, 1 - _EDGE)
    log_odds: Floats = np.log(risks / (1 - risks))
    return log_odds


def _last_coefficient(terms: Floats, offsets: Floats, predictions: HeldOutPredictions) -> Measured | None:
    """Fit an unpenalised logistic regression by Newton's method. `terms` is (terms, predictions)."""
    weights = predictions.weights
    coefficients = np.zeros(len(terms))
    for _ in range(_NEWTON_STEPS):
        fitted = 0.5 + 0.5 * np.tanh((offsets + coefficients @ terms) / 2)
        covariance = np.linalg.pinv((terms * (weights * fitted * (1 - fitted))) @ terms.T, hermitian=True)
        residuals = weights * (predictions.events - fitted)
        step = covariance @ (terms @ residuals)
        move = np.sqrt(np.mean((step @ terms) ** 2))
        if move < 1e-7:
            return Measured(float(coefficients[-1] + step[-1]), covariance[-1] @ terms * residuals)
        # A whole step overshoots where the fitted risks are near 0 or 1.
        coefficients += step / max(1.0, move / 2)
    return None
