"""The `ensemble` method."""

from functools import cached_property
from math import sqrt
from typing import Literal

import numpy as np

from bedside.arrays import Arrays, Floats, Ints
from bedside.cohort import Cohort
from bedside.contributions import Parts
from bedside.methods.ensemble.evidence import RulesAndBlankets, learn_evidence
from bedside.methods.ensemble.members import NAMES, Members, learn_members, narrowed
from bedside.methods.ensemble.pool import pool
from bedside.methods.ensemble.tuning import tune
from bedside.methods.method import Explanation, Method, Predictor
from bedside.odds import normal_interval
from bedside.prepare.screen import screen, screening_notes
from bedside.results import Evidence, Member
from bedside.threads import one_thread


class Ensemble(Method):
    """Pool an additive model, the patient's path forest and naive Bayes, and show every kind of evidence."""

    name: Literal["ensemble"] = "ensemble"

    @one_thread()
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
    finds_similar = True

    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        super().__init__(cohort)
        self._learnt, self._columns, self._weights = learnt, learnt["columns"], learnt["weights"]
        self.notes = screening_notes(cohort, len(self._columns))
        self._members = Members(narrowed(cohort, self._columns), learnt)

    @cached_property
    def _rules_and_blankets(self) -> RulesAndBlankets:
        return RulesAndBlankets(self._members.cohort, self._learnt)

    @property
    def used_columns(self) -> Ints:
        return self._columns

    def probabilities(self, patients: Floats) -> Floats:
        members = self._members.probabilities(patients.take(self._columns, axis=1))
        return pool(members, self._weights, self.cohort.base_rates)

    def past_probabilities(self, rows: Ints) -> Floats:
        """The forest is slow, and would see each row's own outcome, so the additive model speaks for it."""
        patients = np.ascontiguousarray(self._members.cohort.values[rows])
        additive, naive = (
            model.probabilities(patients) for model in (self._members.additive, self._members.naive)
        )
        weights = np.array([self._weights[0] + 0.8 * self._weights[1], self._weights[2]])
        return pool(np.array([additive, naive]), weights, self.base_rates)

    def turning_points(self, column: int) -> Floats:
        return self._members.additive.turning_points(int(np.searchsorted(self._columns, column)))

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        patient, models = patient[self._columns], self._members
        event = self.event_or_default(event)
        estimates = [
            model.estimate(patient, event) for model in (models.additive, models.forest, models.naive)
        ]
        members = np.array([estimate.probabilities for estimate in estimates])
        probabilities = pool(members, self._weights, self.base_rates)
        lifts, is_used = np.zeros((len(patient), len(probabilities))), np.zeros(len(patient), np.bool_)
        for weight, (_, _, own) in zip(self._weights, estimates, strict=True):
            lifts[own.columns] += weight * own.lifts
            is_used[own.columns] = True
        strengths = models.additive.strengths[is_used]
        parts = Parts.settled(
            self._columns[is_used], lifts[is_used], strengths, probabilities, self.base_rates
        )
        contributions = parts.contributions(self.cohort.schema, probabilities, self.base_rates, event)
        deviation = sqrt(
            estimates[0].deviation ** 2 + self._learnt["forest_doubt"][0] * estimates[1].deviation ** 2
        )
        evidence: Evidence = {
            "members": self._shown(members),
            "contributions": contributions,
            "paths": self._members.forest.short_paths(patient),
            **self._rules_and_blankets(patient, known=contributions),
        }
        interval = normal_interval(float(probabilities[event]), deviation)
        return Explanation(probabilities, interval, parts.columns.tolist(), evidence, parts=parts)

    def _shown(self, members: Floats) -> list[Member]:
        classes = self.cohort.schema.outcome.classes
        return [
            {"method": name, "weight": weight, "probabilities": dict(zip(classes, own, strict=True))}
            for name, weight, own in zip(NAMES, self._weights.tolist(), members.tolist(), strict=True)
        ]
