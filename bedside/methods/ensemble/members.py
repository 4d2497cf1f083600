"""The models that are pooled, all fitted on the same screened variables."""

from dataclasses import replace

import numpy as np

from bedside.arrays import Arrays, Floats, Ints, nest, unnest
from bedside.cohort import Cohort
from bedside.methods.additive.method import Additive
from bedside.methods.ensemble.naive_bayes import NaiveBayes
from bedside.methods.paths.forest import PathForest
from bedside.schema import Schema

_ADDITIVE, _FOREST, _NAIVE = Additive(), PathForest(), NaiveBayes()
NAMES = (_ADDITIVE.name, _FOREST.name, _NAIVE.name)
# The members' weights before any data.
EXPECTED_WEIGHTS = np.array([0.58, 0.37, 0.15])
_BATCH = 2048


def narrowed(cohort: Cohort, columns: Ints) -> Cohort:
    """The same rows, with only these ascending columns."""
    if len(columns) == len(cohort.schema.variables):
        return cohort
    variables = tuple(cohort.schema.variables[column] for column in columns)
    schema = Schema(outcome=cohort.schema.outcome, variables=variables)
    return replace(cohort, schema=schema, values=np.asfortranarray(cohort.values[:, columns]))


def learn_members(cohort: Cohort) -> Arrays:
    return {
        **nest(_ADDITIVE.name, _ADDITIVE.learn(cohort)),
        **nest(_FOREST.name, _FOREST.learn(cohort)),
        **nest(_NAIVE.name, _NAIVE.learn(cohort)),
    }


class Members:
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        self.cohort = cohort
        self.additive = _ADDITIVE.restore(cohort, unnest(_ADDITIVE.name, learnt))
        self.forest = _FOREST.restore(cohort, unnest(_FOREST.name, learnt))
        self.naive = _NAIVE.restore(cohort, unnest(_NAIVE.name, learnt))

    def probabilities(self, patients: Floats) -> Floats:
        """(members, patients, classes)."""
        probabilities = np.empty((len(NAMES), len(patients), len(self.cohort.class_counts)))
        for start in range(0, len(patients), _BATCH):
            batch = patients[start : start + _BATCH]
            probabilities[:, start : start + _BATCH] = [
                self.additive.probabilities(batch),
                self.forest.probabilities(batch),
                self.naive.probabilities(batch),
            ]
        return probabilities
