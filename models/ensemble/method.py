"""The `ensemble` method."""

from functools import cached_property
from math import sqrt
from typing import Literal

import numpy as np

from models.additive.method import Additive
from models.answer import score
from models.arrays import Arrays, Floats, nest, unnest
from models.blanket.method import MarkovBlanket
from models.blanket.predictor import BlanketPredictor
from models.cohort import Cohort
from models.ensemble.pool import fit_weights, pool
from models.method import Explanation, Method, Predictor
from models.odds import log_odds, normal_interval
from models.paths.forest import PathForest
from models.prepare.sample import sample_rows, subset
from models.results import Evidence

ADDITIVE, FOREST, BLANKET = Additive(), PathForest(), MarkovBlanket()
MEMBERS = (ADDITIVE, FOREST)
# The members' weights before any data.
EXPECTED_WEIGHTS = np.array([0.7, 0.4])
# Held-out predictions to learn the weights from, and the most rows for the trial fits that make them.
HELD_OUT, MOST_TRIAL_ROWS = 3000, 40_000
BLANKETS = 3


class Ensemble(Method):
    """Pool the additive model and the patient's path forest, and show every kind of evidence."""

    name: Literal["ensemble"] = "ensemble"

    def learn(self, cohort: Cohort) -> Arrays:
        learnt = {"weights": _learn_weights(subset(cohort, sample_rows(cohort, MOST_TRIAL_ROWS)))}
        for method in (*MEMBERS, BLANKET):
            learnt |= nest(method.name, method.learn(cohort))
        return learnt

    def restore(self, cohort: Cohort, learnt: Arrays) -> "EnsemblePredictor":
        return EnsemblePredictor(cohort, learnt)


def _learn_weights(cohort: Cohort) -> Floats:
    """Members are refitted for each fold: leave-one-out shortcuts would leak through the screening."""
    predictions, outcomes = [], []
    order = np.lexsort((np.random.default_rng(0).random(len(cohort)), cohort.outcomes))
    for fold in range(min(5, len(cohort), -(-5 * HELD_OUT // len(cohort)))):
        training, tested = cohort.take(np.setdiff1d(order, order[fold::5])), cohort.take(order[fold::5])
        predictions.append([score(method.fit(training), tested.values) for method in MEMBERS])
        outcomes.append(tested.outcomes)
    return fit_weights(np.hstack(predictions), np.hstack(outcomes), cohort.base_rates, EXPECTED_WEIGHTS)


class EnsemblePredictor(Predictor):
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        super().__init__(cohort)
        self._learnt, self._weights = learnt, learnt["weights"]
        self._additive = ADDITIVE.restore(cohort, unnest(ADDITIVE.name, learnt))
        self._forest = FOREST.restore(cohort, unnest(FOREST.name, learnt))
        self.notes = self._additive.notes

    @cached_property
    def _blanket(self) -> BlanketPredictor:
        return BLANKET.restore(self.cohort, unnest(BLANKET.name, self._learnt))

    def probabilities(self, patients: Floats) -> Floats:
        members = np.array([self._additive.probabilities(patients), self._forest.probabilities(patients)])
        return pool(members, self._weights, self.cohort.base_rates)

    def explain(self, patient: Floats) -> Explanation:
        outcome = self.cohort.schema.outcome
        additive, additive_deviation, contributions = self._additive.estimate(patient)
        forest, forest_deviation, used = self._forest.estimate(patient)
        members = np.array([additive, forest])
        probabilities = pool(members, self._weights, self.cohort.base_rates)
        risks = members[:, outcome.event_index].tolist()
        deviation = self._deviation(risks, [additive_deviation, forest_deviation])
        evidence: Evidence = {
            "members": [
                {
                    "method": method.name,
                    "weight": weight,
                    "probabilities": dict(zip(outcome.classes, own, strict=True)),
                }
                for method, weight, own in zip(MEMBERS, self._weights.tolist(), members.tolist(), strict=True)
            ],
            "contributions": contributions,
            "paths": self._forest.short_paths(patient),
            **self._blanket.heaviest(patient, BLANKETS)[1],
        }
        interval = normal_interval(float(probabilities[outcome.event_index]), deviation)
        return Explanation(probabilities, interval, used, evidence)

    def _deviation(self, risks: list[float], deviations: list[float]) -> float:
        shares = (self._weights + 1e-9) / (self._weights + 1e-9).sum()
        within = float((shares * deviations).sum())
        return sqrt(within**2 + shares.prod() * (log_odds(risks[0]) - log_odds(risks[1])) ** 2)
