"""The one road from a cohort to a model, for the Python API, the worker and every fold."""

import numpy as np

from bedside.data import Arrays, Cohort, Outcome, TimedOutcome
from bedside.methods.additive.method import Additive
from bedside.methods.adjustment import adjusted
from bedside.methods.baselines.given_risk import GivenRisk
from bedside.methods.baselines.score import Score
from bedside.methods.directions import ignored_direction_notes
from bedside.methods.ensemble.method import Ensemble
from bedside.methods.method import Method, Predictor
from bedside.methods.prepare.row_keys import in_canonical_order
from bedside.methods.timed.additive import TimedAdditive
from bedside.methods.timed.at_horizon import AtHorizon
from bedside.methods.timed.cox import Cox
from bedside.methods.timed.ensemble import TimedEnsemble

# Marks a model that learnt from the rows in their canonical order. Before 0.3.0 they were taken as they came.
_CANONICAL = "canonical"


def learn(method: Method, cohort: Cohort) -> Arrays:
    """The arrays that are stored, beside the cohort, as the model. This is the costly part of fitting.

    A method sees the rows in their canonical order, so the same rows in any order give the same model.
    """
    method.check(cohort.schema.outcome)
    suited = _for_outcome(method, cohort.schema.outcome)
    return {**suited.learn(suited.view(in_canonical_order(cohort))), _CANONICAL: np.ones(1, np.bool_)}


def restore(method: Method, cohort: Cohort, learnt: Arrays) -> Predictor:
    """The predictor, built quickly from what `learn` returned for this method and cohort."""
    if _CANONICAL in learnt:
        cohort = in_canonical_order(cohort)
    predictor = _for_outcome(method, cohort.schema.outcome).restore(method.view(cohort), learnt)
    predictor.notes = (*predictor.notes, *ignored_direction_notes(method, cohort.schema))
    return adjusted(predictor, learnt)


def fit(method: Method, cohort: Cohort) -> Predictor:
    """The fitted predictor. It is learnt and then restored, so it cannot differ from a stored model's."""
    return restore(method, cohort, learn(method, cohort))


def _for_outcome(method: Method, outcome: Outcome) -> Method:
    """The form that the method takes for this kind of outcome."""
    if isinstance(method, Score) and method.scale == "risk":
        points = Score(variable=method.variable, scale="points")
        return GivenRisk(variable=method.variable, regression=_for_outcome(points, outcome))
    if not isinstance(outcome, TimedOutcome) or isinstance(method, Cox):
        return method
    if isinstance(method, Ensemble):
        return TimedEnsemble()
    if isinstance(method, Additive):
        return TimedAdditive(pairs=method.pairs)
    return AtHorizon(method=method)
