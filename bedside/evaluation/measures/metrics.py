"""The one list of measures: reports, comparisons, the terminal and the web pages all read it."""

from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from bedside.evaluation.measures import accuracy, calibration, intervals
from bedside.evaluation.measures.concordance import concordance
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.evaluation.results import Metrics


class Metric(NamedTuple):
    title: str
    measure: Callable[[HeldOutPredictions], accuracy.Statistic | None]
    interval: intervals.IntervalMethod
    best: Literal["highest", "lowest", "near 1", "near 0"]
    is_by_class: bool = False
    digits: int = 3


METRICS = {
    "auc": Metric("AUC", accuracy.auc, intervals.wilson, "highest", is_by_class=True),
    "log_loss": Metric("Log loss", accuracy.log_loss, intervals.log_wald, "lowest"),
    "brier": Metric("Brier score", accuracy.brier, intervals.log_wald, "lowest"),
    "brier_skill": Metric("Brier skill", accuracy.brier_skill, intervals.skill_interval, "highest"),
    "error": Metric("Error rate", accuracy.error, intervals.wilson, "lowest"),
    "balanced_accuracy": Metric(
        "Balanced accuracy", accuracy.balanced_accuracy, intervals.wilson, "highest", is_by_class=True
    ),
    "rci": Metric("RCI (%)", accuracy.rci, intervals.wilson_percent, "highest", is_by_class=True, digits=1),
    "cal": Metric("CAL", calibration.cal, intervals.wilson, "lowest"),
    "calibration_slope": Metric(
        "Calibration slope", calibration.calibration_slope, intervals.wald, "near 1", digits=2
    ),
    "calibration_intercept": Metric(
        "Calibration intercept", calibration.calibration_intercept, intervals.wald, "near 0", digits=2
    ),
    "observed_expected": Metric(
        "Observed / expected", calibration.observed_expected, intervals.log_wald, "near 1", digits=2
    ),
}
# Those that only a timed outcome has.
TIMED_METRICS = {
    "concordance": Metric("Concordance", concordance, intervals.wilson, "highest", is_by_class=True)
}


def shown_metrics(metrics: Metrics) -> dict[str, Metric]:
    """The definitions of the metrics that one report has, in the order in which they are shown."""
    known = {"auc": METRICS["auc"], "auc_within_sites": METRICS["auc"]._replace(title="AUC within sites")}
    return {name: metric for name, metric in (known | TIMED_METRICS | METRICS).items() if name in metrics}


def metrics_of(predictions: HeldOutPredictions, names: Iterable[str] | None = None) -> Metrics:
    """The named measures with their intervals, or all that this kind of outcome has."""
    known = METRICS | TIMED_METRICS
    metrics: Metrics = {}
    for name in names or (known if predictions.timing else METRICS):
        metric = known[name]
        metrics[name] = intervals.estimate(
            metric.measure(predictions), predictions, metric.interval, metric.is_by_class
        )
    return metrics
