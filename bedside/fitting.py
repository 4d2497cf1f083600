"""The one road from a cohort to a model, for the Python API, the worker and every fold."""

from bedside.arrays import Arrays
from bedside.cohort import Cohort
from bedside.methods.method import Method, Predictor


def learn(method: Method, cohort: Cohort) -> Arrays:
    """Do the costly part of fitting. The arrays are stored, beside the cohort, as the model."""
    return method.learn(method.view(cohort))


def restore(method: Method, cohort: Cohort, learnt: Arrays) -> Predictor:
    """Build the predictor, quickly, from what `learn` returned for this method and cohort."""
    return method.restore(method.view(cohort), learnt)


def fit(method: Method, cohort: Cohort) -> Predictor:
    """Learn and restore. A fresh model and a stored one take the same road, so they cannot disagree."""
    return restore(method, cohort, learn(method, cohort))
