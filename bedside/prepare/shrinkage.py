"""What paths and rules share: a small group's rate is drawn toward that of the broader group."""

from abc import abstractmethod
from typing import Literal

import numpy as np
from pydantic import Field

from bedside.arrays import Floats
from bedside.cohort import Cohort
from bedside.prepare.discretise import DiscreteMethod
from bedside.prepare.tuning import best_setting

STRENGTHS: Floats = np.geomspace(4, 1024, 17)


class ShrunkMethod(DiscreteMethod):
    estimate: Literal["shrunk", "paper"] = "shrunk"
    """`shrunk` draws each group's rate toward the broader group's. `paper` trusts the last group alone."""
    strength: float | None = Field(default=None, ge=0.01, le=1e6)
    """For `shrunk`: how many patients the broader group counts as. By default, cross-validation chooses."""

    @abstractmethod
    def try_strengths(self, training: Cohort, patients: Floats, strengths: Floats) -> Floats:
        """Fit once, and give the (strengths, patients, classes) probabilities."""

    def choose_strength(self, cohort: Cohort) -> Floats:
        """As an array to store; zero for `paper`."""
        if self.estimate == "paper":
            return np.zeros(1)
        return np.array([self.strength or best_setting(cohort, STRENGTHS, self.try_strengths)], np.float64)
