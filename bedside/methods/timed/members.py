"""What a timed ensemble pools: the additive hazards, and models of who had an event by one time."""

from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, nest, unnest
from bedside.methods.contributions import logarithmic_mean
from bedside.methods.ensemble.boosting import BoostedPredictor
from bedside.methods.ensemble.members import ADDITIVE, FOREST, TREES, Model
from bedside.methods.paths.forest import PathForest
from bedside.methods.timed.additive import AdditiveHazards, learn_additive
from bedside.methods.timed.baseline import BaselineHazard
from bedside.methods.timed.completion import impute_classes
from bedside.methods.timed.hazards import HazardModel, cumulative_hazards

_FOREST = PathForest(paths=40)
_UNCENSORED_ROWS = 10_000
# The cohort's rates are mixed into a member's, since the log of a pure group's hazard is too extreme.
_BASE_RATE_SHARE = 0.03


def learn_timed_members(baseline: BaselineHazard, step: int) -> Arrays:
    """All but the trees, whose number is tuned. The forest learns each row's class at the end of the step."""
    additive = learn_additive(baseline)
    hazards = AdditiveHazards(baseline, additive)
    learnt: Arrays = {
        "classes": impute_classes(hazards, step).astype(np.int16),
        "uncensored": _uncensored(hazards),
    }
    return {**learnt, **nest(ADDITIVE, additive), **nest(FOREST, _FOREST.learn(classified(baseline, learnt)))}


def classified(baseline: BaselineHazard, learnt: Arrays) -> Cohort:
    """The cohort as the forest and the trees see it."""
    return baseline.cohort.classified(learnt["classes"].astype(np.int64))


def _uncensored(hazards: HazardModel) -> Floats:
    """(causes, steps): the lifts of the cohort as a whole, had nobody been lost.

    They are near zero unless those who were lost differ from the rest, which biases the cohort's own curve.
    """
    baseline = hazards.baseline
    rows = np.random.default_rng(0).permutation(len(baseline.cohort))[:_UNCENSORED_ROWS]
    log_hazard_ratios = hazards.log_hazard_ratios(baseline.cohort.values[rows])
    free = baseline.curves(log_hazard_ratios)[:, None, :, -1]
    at_risk = free - np.diff(free, prepend=1) / 2
    uncensored: Floats = np.log((at_risk * np.exp(log_hazard_ratios)).sum(axis=0) / at_risk.sum(axis=0))
    return uncensored


class ConstantEstimate(NamedTuple):
    """What a model of the class says of one patient's hazards. It is the same in every step."""

    # (causes, 1)
    log_hazard_ratios: Floats
    columns: Ints
    # (columns, causes)
    parts: Floats


class TimedMembers:
    def __init__(self, baseline: BaselineHazard, learnt: Arrays) -> None:
        self.additive = AdditiveHazards(baseline, unnest(ADDITIVE, learnt))
        self.uncensored = learnt["uncensored"]
        cohort = classified(baseline, learnt)
        forest = _FOREST.restore(cohort, unnest(FOREST, learnt))
        self._models: dict[str, Model] = {FOREST: forest}
        self.columns = np.union1d(self.additive.columns, forest.used_columns)
        self._trees = BoostedPredictor(cohort, trees) if (trees := unnest(TREES, learnt)) else None
        if self._trees:
            self._models[TREES] = self._trees
            self.columns = np.union1d(self.columns, self._trees.grid.bins.columns)
        self.names = (ADDITIVE, *self._models)
        self._base_rates = cohort.base_rates
        self._base_hazards = cumulative_hazards(cohort.base_rates)

    def constant_log_hazard_ratios(self, patients: Floats) -> Floats:
        """(members but the additive one, patients, causes, 1)."""
        return self._log_hazard_ratios(
            np.array([model.probabilities(patients) for model in self._models.values()])
        )

    def tree_log_hazard_ratios(self, patients: Floats) -> list[Floats]:
        """Those of the trees alone, if there are any."""
        return [self._log_hazard_ratios(self._trees.probabilities(patients))] if self._trees else []

    def turning_points(self, column: int) -> Floats:
        points = self.additive.turning_points(column)
        return np.union1d(points, self._trees.grid.knots_in(column)) if self._trees else points

    def constant_estimates(self, patient: Floats, event: int) -> list[ConstantEstimate]:
        estimates = []
        for model in self._models.values():
            probabilities, _, (columns, log_odds_ratios) = model.estimate(patient, event)
            # The odds of an event change by more than its hazard does, since it can happen only once.
            overall = logarithmic_mean(cumulative_hazards(probabilities), self._base_hazards).sum()
            parts = (log_odds_ratios[:, :-1] - log_odds_ratios[:, -1:]) * (-np.expm1(-overall) / overall)
            estimates.append(ConstantEstimate(self._log_hazard_ratios(probabilities), columns, parts))
        return estimates

    def _log_hazard_ratios(self, probabilities: Floats) -> Floats:
        floored = probabilities + _BASE_RATE_SHARE * (self._base_rates - probabilities)
        return np.log(cumulative_hazards(floored) / self._base_hazards)[..., None]
