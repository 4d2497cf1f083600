"""The one list of measures: reports, comparisons, the terminal and the web pages all read it."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from bedside.evaluation import calibration, intervals, measures
from bedside.evaluation.predictions import Predictions
from bedside.evaluation.report import Metrics


class Metric(NamedTuple):
    title: str
    measure: Callable[[Predictions], measures.Measured | None]
    shape: intervals.Shape
    best: Literal["highest", "lowest", "near 1", "near 0"]
    by_class: bool = False


METRICS = {
    "auc": Metric("AUC", measures.auc, intervals.share, "highest", by_class=True),
    "log_loss": Metric("Log loss", measures.log_loss, intervals.positive, "lowest"),
    "brier": Metric("Brier score", measures.brier, intervals.positive, "lowest"),
    "brier_skill": Metric("Brier skill", measures.brier_skill, intervals.skill, "highest"),
    "error": Metric("Error rate", measures.error, intervals.share, "lowest"),
    "balanced_accuracy": Metric(
        "Balanced accuracy", measures.balanced_accuracy, intervals.share, "highest", by_class=True
    ),
    "rci": Metric("RCI (%)", measures.rci, intervals.percentage, "highest", by_class=True),
    "cal": Metric("CAL", calibration.cal, intervals.share, "lowest"),
    "calibration_slope": Metric(
        "Calibration slope", calibration.calibration_slope, intervals.symmetric, "near 1"
    ),
    "calibration_intercept": Metric(
        "Calibration intercept", calibration.calibration_intercept, intervals.symmetric, "near 0"
    ),
}


def metrics_of(predictions: Predictions, names: Iterable[str] = METRICS) -> Metrics:
    metrics: Metrics = {}
    for name in names:
        metric = METRICS[name]
        metrics[name] = intervals.estimate(
            metric.measure(predictions), predictions, metric.shape, metric.by_class
        )
    return metrics
