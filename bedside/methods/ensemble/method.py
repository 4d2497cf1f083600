"""The `ensemble` method."""

from functools import cached_property
from math import sqrt
from typing import Literal

import numpy as np

from bedside.arrays import Arrays, Floats
from bedside.cohort import Cohort
from bedside.methods.ensemble.evidence import RulesAndBlankets, learn_evidence
from bedside.methods.ensemble.members import NAMES, Members, learn_members, narrowed
from bedside.methods.ensemble.pool import pool
from bedside.methods.ensemble.tuning import tune
from bedside.methods.method import Explanation, Method, Predictor
from bedside.odds import normal_interval
from bedside.prepare.screen import screen, screening_notes
from bedside.results import Evidence, Member


class Ensemble(Method):
    """Pool an additive model, the patient's path forest and naive Bayes, and show every kind of evidence."""

    name: Literal["ensemble"] = "ensemble"

    def learn(self, cohort: Cohort) -> Arrays:
        width, weights, forest_doubt = tune(cohort)
        columns = screen(cohort, width)
        narrow = narrowed(cohort, columns)
        return {
            "columns": columns,
            "weights": weights,
            "forest_doubt": np.array([forest_doubt]),
            **learn_members(narrow),
            **learn_evidence(narrow),
        }

    def restore(self, cohort: Cohort, learnt: Arrays) -> "EnsemblePredictor":
        return EnsemblePredictor(cohort, learnt)


class EnsemblePredictor(Predictor):
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        super().__init__(cohort)
        self._learnt, self._columns, self._weights = learnt, learnt["columns"], learnt["weights"]
        self.notes = screening_notes(cohort, len(self._columns))
        self._members = Members(narrowed(cohort, self._columns), learnt)

    @cached_property
    def _rules_and_blankets(self) -> RulesAndBlankets:
        return RulesAndBlankets(self._members.cohort, self._learnt)

    def probabilities(self, patients: Floats) -> Floats:
        members = self._members.probabilities(patients.take(self._columns, axis=1))
        return pool(members, self._weights, self.cohort.base_rates)

    def explain(self, patient: Floats) -> Explanation:
        patient, event = patient[self._columns], self.cohort.schema.outcome.event_index
        additive, additive_deviation, contributions = self._members.additive.estimate(patient)
        forest, forest_deviation, used = self._members.forest.estimate(patient)
        members = np.array([additive, forest, self._members.naive.probabilities(patient[None])[0]])
        probabilities = pool(members, self._weights, self.cohort.base_rates)
        deviation = sqrt(additive_deviation**2 + self._learnt["forest_doubt"][0] * forest_deviation**2)
        evidence: Evidence = {
            "members": self._shown(members),
            "contributions": contributions,
            "paths": self._members.forest.short_paths(patient),
            **self._rules_and_blankets(patient, known=contributions),
        }
        interval = normal_interval(float(probabilities[event]), deviation)
        return Explanation(probabilities, interval, self._columns[used].tolist(), evidence)

    def _shown(self, members: Floats) -> list[Member]:
        classes = self.cohort.schema.outcome.classes
        return [
            {"method": name, "weight": weight, "probabilities": dict(zip(classes, own, strict=True))}
            for name, weight, own in zip(NAMES, self._weights.tolist(), members.tolist(), strict=True)
        ]
