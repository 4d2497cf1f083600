"""Measures of whether the event's predicted risks can be taken at face value."""

import numpy as np

from bedside.arrays import Flags, Floats
from bedside.evaluation.measures import Measured
from bedside.evaluation.predictions import Predictions

CAL_RUN = 100
_NEWTON_STEPS = 100
_EDGE = 1e-12


def cal(predictions: Predictions, run: int = CAL_RUN) -> Measured:
    """The mean gap between risk and event rate over each run of neighbours in risk (Caruana 2004)."""
    scores, ranks = predictions.ties
    sizes = np.bincount(ranks)
    # Tied risks share their event rate, so that the order of the rows cannot matter.
    gaps = np.repeat(scores - np.bincount(ranks, predictions.events) / sizes, sizes)
    # However often the patients were scored, a run holds the same number of them.
    run = min(run * predictions.repeats, len(gaps))
    run_gaps = _run_sums(gaps, run) / run
    pulls = _run_sums(np.pad(np.sign(run_gaps), run - 1), run) / (run * len(run_gaps))
    tie_pulls = np.add.reduceat(pulls, sizes.cumsum() - sizes) / sizes
    influence = tie_pulls[ranks] * (predictions.risks - predictions.events)
    return Measured(float(np.abs(run_gaps).mean()), influence - influence.mean())


def _run_sums(terms: Floats, run: int) -> Floats:
    totals = np.concatenate([[0], terms.cumsum()])
    sums: Floats = totals[run:] - totals[:-run]
    return sums


def calibration_slope(predictions: Predictions) -> Measured | None:
    """The slope of a logistic regression of the event on the predicted log odds (Cox 1958)."""
    log_odds, events = _log_odds(predictions), predictions.events
    if events.all() or not events.any():
        return None
    ill, well = log_odds[events], log_odds[~events]
    if ill.min() >= well.max() or well.min() >= ill.max():
        return None  # The classes do not overlap, so no finite slope fits best.
    terms = np.stack([np.ones(len(events)), log_odds - log_odds.mean()])
    return _last_coefficient(terms, np.zeros(len(events)), events)


def calibration_intercept(predictions: Predictions) -> Measured | None:
    """The shift in log odds that would make the mean risk equal the event rate."""
    events = predictions.events
    if events.all() or not events.any():
        return None
    return _last_coefficient(np.ones((1, len(events))), _log_odds(predictions), events)


def _log_odds(predictions: Predictions) -> Floats:
    risks = predictions.risks.clip(_EDGE, 1 - _EDGE)
    log_odds: Floats = np.log(risks / (1 - risks))
    return log_odds


def _last_coefficient(terms: Floats, offsets: Floats, events: Flags) -> Measured | None:
    """Fit an unpenalised logistic regression by Newton's method. `terms` is (terms, predictions)."""
    coefficients = np.zeros(len(terms))
    for _ in range(_NEWTON_STEPS):
        fitted = 0.5 + 0.5 * np.tanh((offsets + coefficients @ terms) / 2)
        covariance = np.linalg.pinv((terms * (fitted * (1 - fitted))) @ terms.T, hermitian=True)
        residuals = events - fitted
        step = covariance @ (terms @ residuals)
        move = np.sqrt(np.mean((step @ terms) ** 2))
        if move < 1e-7:
            return Measured(float(coefficients[-1] + step[-1]), covariance[-1] @ terms * residuals)
        # A whole step overshoots where the fitted risks are near 0 or 1.
        coefficients += step / max(1.0, move / 2)
    return None
