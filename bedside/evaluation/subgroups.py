"""Performance within kinds of patient, where an average can hide a failure."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bedside.arrays import Flags, Floats
from bedside.cohort import Cohort
from bedside.errors import BadInput
from bedside.evaluation.metrics import metrics_of
from bedside.evaluation.predictions import Predictions
from bedside.evaluation.report import Subgroup
from bedside.messages import suggestion
from bedside.results import Condition
from bedside.schema import Schema, Variable

MOST_LEVELS = 100
_MOST_CHOSEN = 4
_MOST_LEVELS_CHOSEN = 12
_METRICS = ("auc", "log_loss", "brier", "calibration_slope", "calibration_intercept")
_DEMOGRAPHIC = re.compile(
    r"(?<![a-z])(age|sex|gender|male|female|race|ethnic[a-z]*|site|cent(er|re))(?![a-z])", re.IGNORECASE
)


def choose_subgroups(schema: Schema, names: Sequence[str] | None) -> list[int]:
    """The named columns. By default: age, sex, race and site, or failing those the first categories."""
    if names is not None:
        return [_named_column(schema, name) for name in names]
    usable = [(c, v) for c, v in enumerate(schema.variables) if len(v.levels) <= _MOST_LEVELS_CHOSEN]
    demographic = [c for c, v in usable if _DEMOGRAPHIC.search(f"{v.name} {v.title}")]
    return demographic[:_MOST_CHOSEN] or [c for c, v in usable if v.levels][:2]


def _named_column(schema: Schema, name: str) -> int:
    if name not in schema.columns:
        raise BadInput(
            f"There is no variable {name!r} for subgroups. {suggestion(name, schema.columns)}", "subgroups"
        )
    column = schema.columns[name]
    if len(schema.variables[column].levels) > MOST_LEVELS:
        raise BadInput(f"{name!r} has over {MOST_LEVELS} levels, too many for subgroups.", "subgroups")
    return column


def subgroups_of(cohort: Cohort, columns: Sequence[int], predictions: Predictions) -> list[Subgroup]:
    """`predictions` holds the cohort's rows in order, once for each repeat."""
    subgroups: list[Subgroup] = []
    for column in columns:
        for condition, meets in _divide(cohort.schema.variables[column], cohort.values[:, column]):
            if not meets.any():
                continue
            members = predictions.take(np.flatnonzero(np.tile(meets, predictions.repeats)))
            subgroups.append(
                {
                    "condition": condition,
                    "patients": len(members) // predictions.repeats,
                    "events": int(members.events.sum()) // predictions.repeats,
                    "mean_risk": float(members.risks.mean()),
                    "metrics": metrics_of(members, _METRICS),
                }
            )
    return subgroups


def _divide(variable: Variable, cells: Floats) -> Iterator[tuple[Condition, Flags]]:
    """A category by level, a number in thirds; then the blanks."""
    blank = np.isnan(cells)
    for place, level in enumerate(variable.levels):
        yield {"variable": variable.name, "levels": [level]}, cells == place
    if not variable.levels and not blank.all():
        cuts = np.unique(np.quantile(cells[~blank], [1 / 3, 2 / 3], method="lower")).tolist()
        for above, at_most in zip([None, *cuts], [*cuts, None], strict=True):
            condition: Condition = {"variable": variable.name}
            meets = ~blank
            if above is not None:
                condition["above"] = above
                meets &= cells > above
            if at_most is not None:
                condition["at_most"] = at_most
                meets &= cells <= at_most
            yield condition, meets
    yield {"variable": variable.name, "missing": True}, blank
