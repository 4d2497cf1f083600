"""A finished evaluation, as the library returns it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, cast

from bedside.evaluation.report import Evaluation
from bedside.evaluation.scored import Columns

_SHOWN = ("auc", "log_loss", "brier", "calibration_slope", "observed_expected")


class Study(dict[str, Any]):
    """An evaluation's report: a dict, the same as the command line's JSON and the HTTP API's `result`.

    Example:
        >>> study = bedside.evaluate(cohort, methods=["ensemble", "logistic"])
        >>> study["methods"][0]["metrics"]["auc"]
        {'value': 0.90, 'low': 0.86, 'high': 0.93}
        >>> pandas.DataFrame(study.metrics), pandas.DataFrame(study.predictions)
    """

    def __init__(self, report: Evaluation, columns: Callable[[], Columns]) -> None:
        super().__init__(report)
        self._columns = columns

    def __repr__(self) -> str:
        width = max(len(method["method"]) for method in self["methods"])
        lines = [
            f"<Study of {self['rows']:,} patients> {self['conclusion']}",
            "  ".join([" " * width, *(name.ljust(5) for name in _SHOWN)]),
        ]
        for method in self["methods"]:
            values = (method["metrics"][name]["value"] for name in _SHOWN)
            cells = ("n/a" if value is None else f"{value:.3f}" for value in values)
            columns = (cell.ljust(len(name)) for cell, name in zip(cells, _SHOWN, strict=True))
            lines.append("  ".join([method["method"].ljust(width), *columns]).rstrip())
        return "\n".join(lines)

    @property
    def report(self) -> Evaluation:
        """The same dict, with the types of its keys."""
        return cast(Evaluation, dict(self))

    @property
    def metrics(self) -> list[dict[str, Any]]:
        """A row for each method and measure, with `value`, `low` and `high`."""
        return [
            {"method": method["method"], "metric": name, **estimate}
            for method in self["methods"]
            for name, estimate in method["metrics"].items()
        ]

    @cached_property
    def predictions(self) -> Columns:
        """Each method's prediction for each patient whom it had not seen, as arrays by column."""
        return self._columns()
