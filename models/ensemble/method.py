"""The `ensemble` method."""

from dataclasses import replace
from functools import cached_property
from math import sqrt
from typing import Literal

import numpy as np

from models.additive.method import MOST_VARIABLES, Additive
from models.arrays import Arrays, Floats, Ints, nest, unnest
from models.cohort import Cohort
from models.ensemble.evidence import RulesAndBlankets, learn_evidence
from models.ensemble.naive_bayes import NaiveBayes
from models.ensemble.pool import fit_weights, pool
from models.method import Explanation, Method, Predictor
from models.odds import log_odds, normal_interval
from models.paths.forest import PathForest
from models.prepare.sample import thinned
from models.prepare.screen import screen, screening_notes
from models.results import Evidence, Member
from models.schema import Schema

ADDITIVE, FOREST, NAIVE = Additive(), PathForest(), NaiveBayes()
MEMBERS: tuple[Method | NaiveBayes, ...] = (ADDITIVE, FOREST, NAIVE)
# The members' weights before any data.
EXPECTED_WEIGHTS = np.array([0.58, 0.37, 0.15])
# Held-out predictions to learn the weights from, and the most rows for the trial fits that make them.
HELD_OUT, MOST_TRIAL_ROWS = 1500, 40_000
_BATCH = 2048


class Ensemble(Method):
    """Pool an additive model, the patient's path forest and naive Bayes, and show every kind of evidence."""

    name: Literal["ensemble"] = "ensemble"

    def learn(self, cohort: Cohort) -> Arrays:
        weights = _learn_weights(thinned(cohort, MOST_TRIAL_ROWS))
        learnt = _learn_members(cohort)
        return {**learnt, "weights": weights, **learn_evidence(_narrowed(cohort, learnt["columns"]))}

    def restore(self, cohort: Cohort, learnt: Arrays) -> "EnsemblePredictor":
        return EnsemblePredictor(cohort, learnt)


def _learn_members(cohort: Cohort) -> Arrays:
    learnt = {"columns": screen(cohort, MOST_VARIABLES)}
    narrow = _narrowed(cohort, learnt["columns"])
    for member in MEMBERS:
        learnt |= nest(member.name, member.learn(narrow))
    return learnt


def _learn_weights(cohort: Cohort) -> Floats:
    """Members are refitted for each fold: leave-one-out shortcuts would leak through the screening."""
    predictions, outcomes = [], []
    order = np.lexsort((np.random.default_rng(0).random(len(cohort)), cohort.outcomes))
    for fold in range(min(5, len(cohort), -(-5 * HELD_OUT // len(cohort)))):
        training, tested = cohort.take(np.setdiff1d(order, order[fold::5])), cohort.take(order[fold::5])
        trial = EnsemblePredictor(training, {**_learn_members(training), "weights": EXPECTED_WEIGHTS})
        predictions.append(trial.members(training.support.confine(tested.values)))
        outcomes.append(tested.outcomes)
    return fit_weights(np.hstack(predictions), np.hstack(outcomes), cohort.base_rates, EXPECTED_WEIGHTS)


def _narrowed(cohort: Cohort, columns: Ints) -> Cohort:
    """Screening once spares every member and each kind of evidence from doing it again."""
    if len(columns) == len(cohort.schema.variables):
        return cohort
    variables = tuple(cohort.schema.variables[column] for column in columns)
    schema = Schema(outcome=cohort.schema.outcome, variables=variables)
    return replace(cohort, schema=schema, values=np.asfortranarray(cohort.values[:, columns]))


class EnsemblePredictor(Predictor):
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        super().__init__(cohort)
        self.notes = screening_notes(cohort, MOST_VARIABLES)
        self._learnt, self._columns, self._weights = learnt, learnt["columns"], learnt["weights"]
        self._narrow = narrow = _narrowed(cohort, self._columns)
        self._additive = ADDITIVE.restore(narrow, unnest(ADDITIVE.name, learnt))
        self._forest = FOREST.restore(narrow, unnest(FOREST.name, learnt))
        self._naive = NAIVE.restore(narrow, unnest(NAIVE.name, learnt))

    @cached_property
    def _rules_and_blankets(self) -> RulesAndBlankets:
        return RulesAndBlankets(self._narrow, self._learnt)

    def members(self, patients: Floats) -> Floats:
        """(members, patients, classes)."""
        members = np.empty((len(MEMBERS), len(patients), len(self.cohort.class_counts)))
        for start in range(0, len(patients), _BATCH):
            batch = patients[start : start + _BATCH].take(self._columns, axis=1)
            members[:, start : start + _BATCH] = [
                self._additive.probabilities(batch),
                self._forest.probabilities(batch),
                self._naive.probabilities(batch),
            ]
        return members

    def probabilities(self, patients: Floats) -> Floats:
        return pool(self.members(patients), self._weights, self.cohort.base_rates)

    def explain(self, patient: Floats) -> Explanation:
        patient, event = patient[self._columns], self.cohort.schema.outcome.event_index
        additive, additive_deviation, contributions = self._additive.estimate(patient)
        forest, forest_deviation, used = self._forest.estimate(patient)
        members = np.array([additive, forest, self._naive.probabilities(patient[None])[0]])
        probabilities = pool(members, self._weights, self.cohort.base_rates)
        deviation = self._deviation(members[:, event].tolist(), [additive_deviation, forest_deviation])
        evidence: Evidence = {
            "members": self._shown(members),
            "contributions": contributions,
            "paths": self._forest.short_paths(patient),
            **self._rules_and_blankets(patient, known=contributions),
        }
        interval = normal_interval(float(probabilities[event]), deviation)
        return Explanation(probabilities, interval, self._columns[used].tolist(), evidence)

    def _shown(self, members: Floats) -> list[Member]:
        classes = self.cohort.schema.outcome.classes
        return [
            {"method": member.name, "weight": weight, "probabilities": dict(zip(classes, own, strict=True))}
            for member, weight, own in zip(MEMBERS, self._weights.tolist(), members.tolist(), strict=True)
        ]

    def _deviation(self, risks: list[float], deviations: list[float]) -> float:
        shares = (self._weights[:2] + 1e-9) / (self._weights[:2] + 1e-9).sum()
        within = float((shares * deviations).sum())
        return sqrt(within**2 + shares.prod() * (log_odds(risks[0]) - log_odds(risks[1])) ** 2)
