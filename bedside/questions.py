"""What to find out next: how far each unknown variable could move a patient's risk."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bedside.answer import score
from bedside.arrays import Floats, Ints
from bedside.cohort import Cohort
from bedside.methods.method import Predictor
from bedside.prepare.sample import thinned
from bedside.prepare.screen import ranking
from bedside.results import Question

# Of a patient's unknown variables, only this many are tried: those that say most about the outcome alone.
MOST_QUESTIONS = 40
# A number is tried at these quantiles of the cohort, and a category at its commonest levels.
QUANTILES = (0.05, 0.5, 0.95)
MOST_LEVELS = 8
_MOST_ROWS = 20_000


class _Candidates(NamedTuple):
    # The columns, the most informative first.
    order: Ints
    # The values to try in a column, kept as they are first needed.
    values: dict[int, Floats]


_CANDIDATES: WeakKeyDictionary[Cohort, _Candidates] = WeakKeyDictionary()


def ask_next(predictor: Predictor, patient: Floats, smallest_group: int = 1) -> list[Question]:
    """The unknown variables that could change the event's probability, the largest swing first."""
    cohort = predictor.cohort
    tried = _values_to_try(cohort, patient) if np.isnan(patient).any() else {}
    if not tried:
        return []
    ends = np.cumsum([1, *map(len, tried.values())])
    # The first row stays as the patient is now.
    patients = np.tile(patient, (ends[-1], 1))
    for (column, values), end in zip(tried.items(), ends[1:], strict=True):
        patients[end - len(values) : end, column] = values
    risks = score(predictor, patients, smallest_group)[:, cohort.schema.outcome.event_index]
    lows = np.minimum(np.minimum.reduceat(risks, ends[:-1]), risks[0]).tolist()
    highs = np.maximum(np.maximum.reduceat(risks, ends[:-1]), risks[0]).tolist()
    questions: list[Question] = [
        {"variable": cohort.schema.variables[column].name, "low": low, "high": high, "swing": high - low}
        for column, low, high in zip(tried, lows, highs, strict=True)
        if high > low
    ]
    return sorted(questions, key=lambda question: -question["swing"])


def _values_to_try(cohort: Cohort, patient: Floats) -> dict[int, Floats]:
    if cohort not in _CANDIDATES:
        _CANDIDATES[cohort] = _Candidates(ranking(thinned(cohort, _MOST_ROWS)), {})
    order, values = _CANDIDATES[cohort]
    columns = order[np.isnan(patient[order])][:MOST_QUESTIONS].tolist()
    for column in columns:
        if column not in values:
            values[column] = _usual_values(cohort, column)
    return {column: values[column] for column in columns if len(values[column])}


def _usual_values(cohort: Cohort, column: int) -> Floats:
    cells = cohort.values[:, column]
    known = cells[~np.isnan(cells)]
    if len(known) and cohort.schema.variables[column].kind == "number":
        return np.unique(np.quantile(known, QUANTILES, method="nearest"))
    levels, counts = np.unique(known, return_counts=True)
    return levels[np.argsort(-counts, kind="stable")[:MOST_LEVELS]]
