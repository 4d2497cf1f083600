"""Curves for the event against all other classes, each of bounded length."""

import numpy as np

from bedside.arrays import Floats
from bedside.evaluation import intervals
from bedside.evaluation.measures import mean_of
from bedside.evaluation.predictions import Predictions
from bedside.evaluation.report import CalibrationPoint, DecisionPoint, RocPoint

CALIBRATION_BINS = 10
FEWEST_IN_A_BIN = 20
ROC_POINTS = 200


def calibration_curve(predictions: Predictions) -> list[CalibrationPoint]:
    """Equal shares of the patients, in order of risk. Equal risks stay together."""
    count = min(CALIBRATION_BINS, max(2, len(predictions) // predictions.repeats // FEWEST_IN_A_BIN))
    sizes = np.bincount(predictions.ties.ranks)
    middles = sizes.cumsum() - sizes / 2
    bins = (middles * count // len(predictions))[predictions.ties.ranks]
    points: list[CalibrationPoint] = []
    for rows in (np.flatnonzero(bins == place) for place in range(count)):
        if not len(rows):
            continue
        members = predictions.take(rows)
        rate = mean_of(members.events.astype(np.float64))
        bounds = intervals.estimate(rate, members, intervals.share)
        points.append(
            {
                "patients": max(1, round(len(rows) / predictions.repeats)),
                "predicted": float(members.risks.mean()),
                "observed": rate.value,
                "low": bounds["low"],
                "high": bounds["high"],
            }
        )
    return points


def roc_curve(predictions: Predictions) -> list[RocPoint]:
    hits, alarms = _flagged(predictions)
    if not hits[0] or not alarms[0]:
        return []
    thresholds = [*predictions.ties.scores.tolist(), None]
    hits, alarms = hits / hits[0], alarms / alarms[0]
    kept = np.arange(len(thresholds))
    if len(kept) > ROC_POINTS:
        # Even steps along the curve, so that its steep start keeps its shape.
        kept = np.unique(np.searchsorted(2 - hits - alarms, np.linspace(0, 2, ROC_POINTS)))
    return [
        {
            "threshold": thresholds[place],
            "false_positive_rate": float(alarms[place]),
            "true_positive_rate": float(hits[place]),
        }
        for place in kept[::-1].tolist()
    ]


def decision_curve(predictions: Predictions) -> list[DecisionPoint]:
    """Net benefit (Vickers and Elkin 2006) at each whole percentage."""
    hits, alarms = (counts / len(predictions) for counts in _flagged(predictions))
    points: list[DecisionPoint] = []
    for threshold in (percent / 100 for percent in range(1, 100)):
        place = np.searchsorted(predictions.ties.scores, threshold)
        harm = threshold / (1 - threshold)
        points.append(
            {
                "threshold": threshold,
                "net_benefit": float(hits[place] - harm * alarms[place]),
                "treat_all": float(hits[0] - harm * alarms[0]),
            }
        )
    return points


def _flagged(predictions: Predictions) -> tuple[Floats, Floats]:
    """The events, and the others, with a risk at or above each distinct risk; last, above them all."""
    scores, ranks = predictions.ties
    hits, alarms = (
        np.bincount(ranks, side, minlength=len(scores) + 1)[::-1].cumsum(dtype=np.float64)[::-1]
        for side in (predictions.events, ~predictions.events)
    )
    return hits, alarms
