"""The one road from a cohort to a model, for the Python API, the worker and every fold."""

from bedside.data import Arrays, Cohort, Outcome, TimedOutcome
from bedside.methods.additive.method import Additive
from bedside.methods.adjustment import adjusted
from bedside.methods.ensemble.method import Ensemble
from bedside.methods.method import Method, Predictor
from bedside.methods.timed.additive import TimedAdditive
from bedside.methods.timed.at_horizon import AtHorizon
from bedside.methods.timed.cox import Cox
from bedside.methods.timed.ensemble import TimedEnsemble


def learn(method: Method, cohort: Cohort) -> Arrays:
    """Do the costly part of fitting. The arrays are stored, beside the cohort, as the model."""
    method.check(cohort.schema.outcome)
    suited = _suited(method, cohort.schema.outcome)
    return suited.learn(suited.view(cohort))


def restore(method: Method, cohort: Cohort, learnt: Arrays) -> Predictor:
    """Build the predictor, quickly, from what `learn` returned for this method and cohort."""
    return adjusted(_suited(method, cohort.schema.outcome).restore(method.view(cohort), learnt), learnt)


def fit(method: Method, cohort: Cohort) -> Predictor:
    """Learn and restore. A fresh model and a stored one take the same road, so they cannot disagree."""
    return restore(method, cohort, learn(method, cohort))


def _suited(method: Method, outcome: Outcome) -> Method:
    """The form that the method takes for this kind of outcome."""
    if not isinstance(outcome, TimedOutcome) or isinstance(method, Cox):
        return method
    if isinstance(method, Ensemble):
        return TimedEnsemble()
    if isinstance(method, Additive):
        return TimedAdditive(pairs=method.pairs)
    return AtHorizon(method=method)
