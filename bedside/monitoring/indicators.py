"""The facts about a patient that are worth watching: those of the variables that carry the model."""

from typing import Literal

import numpy as np

from bedside.data import Cohort, Floats
from bedside.methods import MAX_LOG_ODDS, Predictor, rank_variables, subsample

IndicatorKind = Literal["blank", "above", "below", "level"]
INDICATOR_KINDS: tuple[IndicatorKind, ...] = ("blank", "above", "below", "level")
BLANK, ABOVE, BELOW, LEVEL = range(len(INDICATOR_KINDS))

MAX_VARIABLES = 40
# A variable is watched if it moves the log odds by this much on average, and so is a change in it.
MIN_EFFECT = 0.1
_MAX_TRIED = 60
_PATIENTS_TRIED = 12
_VALUES_TRIED = 6
_TAILS = np.array([0.02, 0.15, 0.5])
_MAX_LEVELS = 20


def choose_indicators(
    predictor: Predictor, smallest_group: int
) -> list[tuple[int, int, float, float, float]]:
    """Each one's column, place in FACTS, value, rate in the cohort, and how far its variable moves risks."""
    cohort = predictor.cohort
    rows = []
    by_move = sorted(_moves(predictor).items(), key=lambda pair: -pair[1])
    for place, (column, move) in enumerate(by_move[:MAX_VARIABLES]):
        if move >= MIN_EFFECT or (place == 0 and move > 0):
            is_number = cohort.schema.variables[column].kind == "number"
            found = _facts(cohort.values[:, column], is_number, smallest_group)
            rows += [(column, *fact, move) for fact in found]
    return rows


def _moves(predictor: Predictor) -> dict[int, float]:
    """How far each variable moves the event's log odds, roughly enough for any method to afford."""
    cohort = predictor.cohort
    columns = predictor.used_columns
    if len(columns) > _MAX_TRIED:
        order = rank_variables(subsample(cohort, 20_000))
        columns = np.sort(order[np.isin(order, columns)][:_MAX_TRIED])
    tried = {column: _usual_values(cohort, column) for column in columns.tolist()}
    tried = {column: usual for column, usual in tried.items() if len(usual[0]) > 1}
    if not tried:
        return {}
    sizes = [len(values) for values, _ in tried.values()]
    columns = np.repeat([*tried], sizes)
    values = np.concatenate([values for values, _ in tried.values()])
    patients = cohort.values[np.random.default_rng(0).permutation(len(cohort))[:_PATIENTS_TRIED]]
    varied = np.array(
        [predictor.varied(patient, columns, values) for patient in cohort.ranges.clip(patients)]
    )
    risks = varied[..., cohort.schema.outcome.event_index].clip(
        np.exp(-MAX_LOG_ODDS), 1 - np.exp(-MAX_LOG_ODDS)
    )
    by_column = np.split(np.log(risks / (1 - risks)), np.cumsum(sizes)[:-1], axis=1)
    return {
        column: float((np.abs(own - (own @ shares)[:, None]) @ shares).mean())
        for (column, (_, shares)), own in zip(tried.items(), by_column, strict=True)
    }


def _usual_values(cohort: Cohort, column: int) -> tuple[Floats, Floats]:
    """A few values that stand for a variable, ascending, and the share of the cohort for each."""
    cells = cohort.values[:, column]
    known = cells[~np.isnan(cells)]
    values, counts = np.unique(known, return_counts=True)
    if len(values) > _VALUES_TRIED and cohort.schema.variables[column].kind == "number":
        middles = (np.arange(_VALUES_TRIED) + 0.5) / _VALUES_TRIED
        values, counts = np.unique(np.quantile(known, middles, method="nearest"), return_counts=True)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:_VALUES_TRIED])
    return values[commonest], counts[commonest] / max(counts[commonest].sum(), 1)


def _facts(cells: Floats, is_number: bool, smallest_group: int) -> list[tuple[int, float, float]]:
    """Each of a variable's facts, with its value and its rate in the cohort."""
    known = np.sort(cells[~np.isnan(cells)])
    found = [(BLANK, 0.0, 1 - len(known) / len(cells))]
    if is_number:
        beyond = (
            (_TAILS * len(known)).astype(np.int64).clip(smallest_group - 1).clip(max=(len(known) - 1) // 2)
        )
        found += [(ABOVE, value, np.mean(known > value)) for value in np.unique(known[-1 - beyond])]
        found += [(BELOW, value, np.mean(known < value)) for value in np.unique(known[beyond])]
    else:
        levels, counts = np.unique(known, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
        found += [(LEVEL, levels[place], counts[place] / len(known)) for place in np.sort(commonest)]
    return found
