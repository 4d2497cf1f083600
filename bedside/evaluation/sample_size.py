"""How many patients a new model needs (Riley and others, 2020)."""

import math
from collections.abc import Iterable

from bedside.cohort import Cohort
from bedside.evaluation.report import SampleSize
from bedside.messages import counted
from bedside.schema import Variable

# With nothing known of the model, it is taken to explain this share of the most that it could.
_ASSUMED_FIT = 0.15
_SHRINKAGE = 0.9
_OPTIMISM = 0.05
_RATE_MARGIN = 0.05


def sample_size_of(cohort: Cohort, patients: int) -> SampleSize:
    """The minimum for a model of all this cohort's variables, beside the `patients` that there are."""
    parameters = count_parameters(cohort.schema.variables)
    rate = float(cohort.base_rates[cohort.schema.outcome.event_index])
    return {"parameters": parameters, "minimum": minimum_patients(parameters, rate), "patients": patients}


def sample_size_text(size: SampleSize) -> str:
    verdict = "enough" if size["patients"] >= size["minimum"] else "too few, so a model may fit chance"
    return (
        f"By Riley's criteria, a model of {counted(size['parameters'], 'parameter')} needs "
        f"{size['minimum']:,} patients. The cohort's {size['patients']:,} are {verdict}."
    )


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
