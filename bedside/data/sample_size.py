"""How many patients a new model needs (Riley and others, 2020)."""

import math
from collections.abc import Iterable
from typing import NotRequired

import numpy as np
from typing_extensions import TypedDict

from bedside.data.cohort import Cohort
from bedside.data.grouping import Grouping, patients_of
from bedside.data.schema import TimedOutcome, Variable
from bedside.data.text import counted


class SampleSize(TypedDict):
    """Riley's minimum for a model of all the variables, beside the patients that there are."""

    parameters: int
    minimum: int
    patients: int
    # Where that differs: some patients have several rows, or were lost before the horizon.
    rows: NotRequired[int]


# With nothing known of the model, it is taken to explain this share of the most that it could.
_ASSUMED_FIT = 0.15
_SHRINKAGE = 0.9
_OPTIMISM = 0.05
_RATE_MARGIN = 0.05


def sample_size_of(cohort: Cohort, parameters: int, grouping: Grouping | None = None) -> SampleSize:
    """The minimum for so many parameters, beside the patients that there are.

    A patient's rows count once, and not at all if follow-up ended before the horizon. `grouping` replaces the
    cohort's own.
    """
    outcome = cohort.schema.outcome
    patients = patients_of(cohort, grouping)
    codes = patients.codes if patients else np.arange(len(cohort))
    if cohort.follow_up and isinstance(outcome, TimedOutcome):
        codes = codes[~cohort.follow_up.is_lost(outcome.horizon)]
    size: SampleSize = {
        "parameters": parameters,
        "minimum": minimum_patients(parameters, float(cohort.base_rates[outcome.event_index])),
        "patients": int(np.count_nonzero(np.bincount(codes))),
    }
    if size["patients"] < len(cohort):
        size["rows"] = len(cohort)
    return size


def sample_size_text(size: SampleSize) -> str:
    verdict = "enough" if size["patients"] >= size["minimum"] else "too few, so a model may fit chance"
    text = (
        f"By Riley's criteria, a model of {counted(size['parameters'], 'parameter')} needs "
        f"{size['minimum']:,} patients. The cohort's {size['patients']:,} are {verdict}."
    )
    if "rows" in size:
        text += f" It has {size['rows']:,} rows, but a patient counts once, and only with a known outcome."
    return text


def count_parameters(variables: Iterable[Variable]) -> int:
    """One for a number, and one for each of a category's levels but the first."""
    return sum(max(len(variable.levels) - 1, 1) for variable in variables)


def minimum_patients(parameters: int, rate: float, r_squared: float | None = None) -> int:
    """The fewest patients that meet all three of Riley's criteria. `rate` is the event's, between 0 and 1."""
    return max(criteria(parameters, rate, r_squared))


def criteria(parameters: int, rate: float, r_squared: float | None = None) -> tuple[int, int, int]:
    """The patients needed for little shrinkage, little optimism, and a precise base rate.

    `r_squared` is the Cox-Snell R² that the model is expected to reach.
    """
    most = 1 - math.exp(2 * (rate * math.log(rate) + (1 - rate) * math.log(1 - rate)))
    fit = _ASSUMED_FIT * most if r_squared is None else r_squared

    def patients_for(shrinkage: float) -> int:
        return math.ceil(parameters / ((shrinkage - 1) * math.log(1 - fit / shrinkage)))

    return (
        patients_for(_SHRINKAGE),
        patients_for(fit / (fit + _OPTIMISM * most)),
        math.ceil((1.96 / _RATE_MARGIN) ** 2 * rate * (1 - rate)),
    )
