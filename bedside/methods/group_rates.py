"""What paths and rules share: shrinking a small group's rate, and allowing for informative blanks."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field

from bedside.data import Arrays, Cohort, Flags, Floats
from bedside.kernels.bits import class_counts
from bedside.methods.guide import rated_rows
from bedside.methods.paper_options import PaperMethod
from bedside.methods.prepare.bins import Bins
from bedside.methods.prepare.index import RowIndex
from bedside.methods.prepare.repeats import stored_design_effect
from bedside.methods.prepare.sampling import cross_validated_setting

# The values of m, in patients, that cross-validation tries for the m-estimate.
STRENGTHS: Floats = np.geomspace(4, 1024, 17)
# The Normal's 95th percentile. Blanks that fail a test at this level bias a rate by less than chance does.
_Z_95 = 1.645
_BALANCING_STEPS = 20


class ShrunkMethod(PaperMethod):
    """A method that is guided by default, and has a paper's own searches behind its options."""

    estimate: Literal["shrunk", "paper"] = "shrunk"
    """Not for `guided`: `shrunk` draws a group's rate toward the broader group's, and `paper` does not."""
    strength: float | None = Field(default=None, ge=0.01, le=1e6)
    """For `shrunk`: how many patients the broader group counts as. By default, cross-validation chooses."""

    @property
    def is_guided(self) -> bool:
        return bool(getattr(self, self.search_option) == "guided")

    @abstractmethod
    def try_strengths(self, training: Cohort, patients: Floats, strengths: Floats) -> Floats:
        """The (strengths, patients, classes) probabilities, from one fit to `training`."""

    def choose_strength(self, cohort: Cohort) -> Floats:
        """The stated or cross-validated strength, as an array to store. It is zero for `paper`."""
        if self.estimate == "paper":
            return np.zeros(1)
        return np.array(
            [self.strength or cross_validated_setting(cohort, STRENGTHS, self.try_strengths)], np.float64
        )

    def with_balancing(self, cohort: Cohort, learnt: Arrays) -> Arrays:
        """The arrays, with a factor for each class's odds that brings the mean risks to the cohort's rates.

        A rare class would run low: shrinking pulls a small group of high risk further than a large one of low
        risk, a search favours groups with no event, and no group is as ill as the very sickest patients. The
        factors come from iterative proportional fitting.
        """
        patients = cohort.values[rated_rows(cohort, stored_design_effect(learnt))]
        probabilities = self.restore(cohort, learnt).probabilities(patients)
        factors = np.ones(len(cohort.base_rates))
        for _ in range(_BALANCING_STEPS):
            factors *= cohort.base_rates / balanced(probabilities, factors).mean(axis=0)
        return {**learnt, "factors": factors}


def balanced(probabilities: Floats, factors: Floats | None) -> Floats:
    """The probabilities after the factors of `with_balancing`, if any. Older models have none."""
    if factors is None:
        return probabilities
    weights = probabilities * factors
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def informative_blanks(index: RowIndex, design_effect: float = 1.0) -> Flags:
    """For each feature, whether being blank depends on the class, by Pearson's χ² test at 5%."""
    everyone = np.bitwise_or.reduce(index.classes)
    sizes = class_counts(everyone, everyone[None], index.classes)[0]
    known = class_counts(everyone, index.known, index.classes)[:, sizes > 0]
    sizes = sizes[sizes > 0]
    shares = known.sum(axis=1, keepdims=True) / sizes.sum()
    chi_squared = ((known - shares * sizes) ** 2 / (sizes * shares * (1 - shares) + 1e-9)).sum(axis=1)
    # Wilson and Hilferty's approximation to the chi-squared quantile.
    degrees_of_freedom = max(1, len(sizes) - 1)
    variance = 2 / (9 * degrees_of_freedom)
    critical_value = degrees_of_freedom * (1 - variance + _Z_95 * variance**0.5) ** 3
    has_informative_blanks: Flags = chi_squared / design_effect > critical_value
    return has_informative_blanks


def blank_notes(bins: Bins, has_informative_blanks: Flags) -> tuple[str, ...]:
    """A note for `Predictor.notes` on why an estimate may differ from its group's counts, if it may."""
    if not has_informative_blanks.any():
        return ()
    titles = [bins.schema.variables[column].title for column in bins.columns[has_informative_blanks].tolist()]
    named = ", ".join(titles[:3]) + (f" and {len(titles) - 3:,} more" if len(titles) > 3 else "")
    return (
        f"Blanks in {named} went with the outcome. The estimate allows for the past patients who had them, "
        "so it can differ from a group's counts.",
    )
