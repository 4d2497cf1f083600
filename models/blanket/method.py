"""The `blanket` method: its options, and preparing a cohort for the search."""

from typing import Literal

import numpy as np
from pydantic import Field

from models.arrays import Arrays, Ints, States, nest, unnest
from models.blanket.predictor import BlanketPredictor
from models.blanket.search import Limits, Search, first_climb, index_rows
from models.cohort import Cohort
from models.kernels.blanket_moves import MAX_NODES
from models.kernels.families import Sample
from models.kernels.states import assign_states
from models.prepare.bins import Bins
from models.prepare.discretise import DiscreteMethod
from models.prepare.impute import impute

# A search that would not settle by itself ends here.
_MOST_IN_A_PHASE = 500


class MarkovBlanket(DiscreteMethod):
    """Average over the Bayesian networks around the outcome that matter most for this patient."""

    name: Literal["blanket"] = "blanket"
    structure: Literal["global"] = "global"
    """Give each node a full table of probabilities."""
    average: bool = True
    """Average all the structures found, or predict from the best one."""
    stop: Literal["settled", "count"] = "settled"
    """End each phase of the search once it has settled, or once it has found `count` structures."""
    count: int = Field(default=20, ge=1, le=_MOST_IN_A_PHASE)
    """For `stop=count`: the structures to take from each phase."""
    epsilon: float = Field(default=0.001, ge=0, le=1)
    """For `stop=settled`: a step that moves the prediction by less than this divergence is a quiet one."""
    patience: int = Field(default=10, ge=1, le=_MOST_IN_A_PHASE)
    """For `stop=settled`: the quiet steps in a row that end the search."""
    max_variables: int = Field(default=MAX_NODES - 1, ge=1, le=MAX_NODES - 1)
    """A wider cohort is first screened down to this many variables."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Chooses the rows that stand in for all of a large cohort's."""

    def learn(self, cohort: Cohort) -> Arrays:
        bins = self.bins(cohort)
        states = np.vstack([cohort.outcomes.astype(np.int16), complete_states(cohort, bins, self.seed).T])
        families = first_climb(self._index(cohort, bins, states), self._limits)
        return {"states": states, **nest("bins", bins.arrays()), **nest("families", families)}

    def restore(self, cohort: Cohort, learnt: Arrays) -> BlanketPredictor:
        bins = Bins.restore(cohort.schema, unnest("bins", learnt))
        search = Search(self._index(cohort, bins, learnt["states"]), self._limits, unnest("families", learnt))
        return BlanketPredictor(cohort, bins, search, self.average, self.notes(cohort))

    def _index(self, cohort: Cohort, bins: Bins, states: States) -> Sample:
        arities: Ints = np.concatenate([[len(cohort.class_counts)], bins.arities])
        return index_rows(states, arities)

    @property
    def _limits(self) -> Limits:
        if self.stop == "count":
            return Limits(self.count, self.count, 0.0, _MOST_IN_A_PHASE)
        return Limits(_MOST_IN_A_PHASE, _MOST_IN_A_PHASE, self.epsilon, self.patience)


def complete_states(cohort: Cohort, bins: Bins, seed: int) -> States:
    """(rows, features). Only the variables in play are imputed, and a blank that is a finding is not."""
    values = cohort.values[:, bins.columns]
    imputed = bins.blank_states < 0
    values[:, imputed] = impute(values[:, imputed], bins.is_number[imputed], seed)
    features = np.arange(len(bins))
    return assign_states(
        np.ascontiguousarray(values), features, bins.is_number, bins.cuts, bins.starts, bins.blank_states
    )
