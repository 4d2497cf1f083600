"""Curves for the event against all other classes, each of bounded length."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from bedside.data import Floats
from bedside.evaluation.measures import intervals
from bedside.evaluation.measures.accuracy import mean_of
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.evaluation.results import CalibrationPoint, DecisionPoint, RocPoint, ThresholdRow

CALIBRATION_BINS = 10
MIN_IN_A_BIN = 20
ROC_POINTS = 200
PERCENTAGES = tuple(percent / 100 for percent in range(1, 100))
# The alerts for a rare event lie under 1%.
DEFAULT_THRESHOLDS = (0.001, 0.002, 0.005, *PERCENTAGES)
_ROUND = {0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9}


def calibration_curve(predictions: HeldOutPredictions) -> list[CalibrationPoint]:
    """Equal shares of the patients, in order of risk. Equal risks stay together."""
    count = min(CALIBRATION_BINS, max(2, len(predictions) // predictions.repeats // MIN_IN_A_BIN))
    sizes = np.bincount(predictions.ties.ranks)
    middles = sizes.cumsum() - sizes / 2
    bins = (middles * count // len(predictions))[predictions.ties.ranks]
    points: list[CalibrationPoint] = []
    for rows in (np.flatnonzero(bins == place) for place in range(count)):
        if not len(rows):
            continue
        members = predictions.take(rows)
        bounds = intervals.estimate(mean_of(members.events, members.weights), members, intervals.share)
        points.append(
            {
                "patients": max(1, round(len(rows) / predictions.repeats)),
                "predicted": members.mean_risk,
                "observed": members.rate,
                "low": bounds["low"],
                "high": bounds["high"],
            }
        )
    return points


def roc_curve(predictions: HeldOutPredictions) -> list[RocPoint]:
    hits, alarms = _flagged(predictions)
    if not hits[0] or not alarms[0]:
        return []
    thresholds = [*predictions.ties.scores.tolist(), None]
    hits = hits / hits[0]
    alarms = alarms / alarms[0]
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


def decision_curve(predictions: HeldOutPredictions) -> list[DecisionPoint]:
    """Net benefit (Vickers and Elkin 2006) at each whole percentage."""
    return [
        {"threshold": row["threshold"], "net_benefit": row["net_benefit"], "treat_all": row["treat_all"]}
        for row in threshold_table(predictions, PERCENTAGES)
    ]


def threshold_table(predictions: HeldOutPredictions, thresholds: Iterable[float]) -> list[ThresholdRow]:
    """What an alert for the risks at or above each threshold would have done."""
    hits, alarms = (side.tolist() for side in _flagged(predictions))
    alerts = _from_the_top(predictions, predictions.shares)
    rows: list[ThresholdRow] = []
    for threshold in sorted(set(thresholds)):
        place = int(np.searchsorted(predictions.ties.scores, threshold))
        hit = hits[place]
        alarm = alarms[place]
        harm = threshold / (1 - threshold)
        rows.append(
            {
                "threshold": threshold,
                "alerts_per_100": min(100 * float(alerts[place]), 100.0),
                "sensitivity": hit / hits[0] if hits[0] else None,
                "specificity": 1 - alarm / alarms[0] if alarms[0] else None,
                "ppv": hit / (hit + alarm) if hit + alarm else None,
                "net_benefit": hit - harm * alarm,
                "treat_all": hits[0] - harm * alarms[0],
            }
        )
    return rows


def thresholds_to_show(table: Sequence[ThresholdRow], own: Collection[float]) -> list[ThresholdRow]:
    """A short table: the thresholds in `own`, and the round ones that flag some patients but not all."""
    return [
        row
        for row in table
        if row["threshold"] in own or (row["threshold"] in _ROUND and 0.1 <= row["alerts_per_100"] <= 95)
    ]


def _flagged(predictions: HeldOutPredictions) -> tuple[Floats, Floats]:
    """The shares of all patients who are flagged and have the event, and who are flagged and do not."""
    weights = predictions.weights
    events = predictions.events
    return _from_the_top(predictions, weights * events), _from_the_top(predictions, weights * ~events)


def _from_the_top(predictions: HeldOutPredictions, weights: Floats) -> Floats:
    """The weight at or above each distinct risk; last, above them all."""
    scores, ranks = predictions.ties
    return np.bincount(ranks, weights, len(scores) + 1)[::-1].cumsum(dtype=np.float64)[::-1]
