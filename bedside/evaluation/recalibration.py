"""Fitting a model's risks to other patients: later ones, or another hospital's."""

import numpy as np

from bedside.data import Cohort, Flags, Floats, Ints, TimedOutcome
from bedside.errors import BadInput
from bedside.evaluation.outcome_matching import recode_outcome
from bedside.evaluation.variable_matching import match_variables
from bedside.methods import Adjusted, Shift, softmax, with_recalibration
from bedside.model import Model

# Standard deviations of the Normal priors, which centre on leaving the model as it is. A slope takes
# far more patients to estimate than an intercept, and is seldom far from 1.
_INTERCEPT_PRIOR = 1.5
_SLOPE_PRIOR = 0.25
# A slope of 0 or less would erase or reverse the evidence.
_LEAST_SLOPE = 0.05
_MAX_STEPS = 200


def recalibrate(model: Model, cohort: Cohort, *, confirm: bool = False) -> Model:
    """Shift a model's risks so that they match the outcomes of other patients.

    A shrunk intercept and slope are fitted to the event's log odds. The model ranks patients as before,
    and keeps its evidence.

    Args:
        model: Any model, for classes or for times.
        cohort: Patients that the model did not learn from, with the same outcome. Rows that the model
            refuses are left out.
        confirm: The cohort's outcome means the same as the model's, though its name or label differs.

    Returns:
        A new model. The one given is unchanged.

    Raises:
        BadInput: The cohort does not fit the model, or has no patient with the event or none without.

    Example:
        >>> local = bedside.recalibrate(model, bedside.read_cohort("our_ward.csv", outcome="died"))
    """
    matched = match_variables(cohort, [model.schema], no_outcome=0, accept_extremes=False)
    patients = recode_outcome(model.schema.outcome, cohort, confirm).take(np.flatnonzero(matched.kept))
    event = model.schema.outcome.event_index
    classes, weights = _classes_and_weights(patients)
    had_event = (classes == event) & (weights > 0)
    if not 0 < had_event.sum() < np.count_nonzero(weights):
        raise BadInput("Recalibration needs patients who had the event, and patients who did not.", "cohort")
    if prevalence := cohort.schema.outcome.prevalence:
        rate = np.average(had_event, weights=weights)
        weights = weights * np.where(had_event, prevalence / rate, (1 - prevalence) / (1 - rate))
    shift = fit_shift(model.score(matched.values[0]), classes, event, weights)
    if isinstance(model.predictor, Adjusted):
        shift = model.predictor.shift.then(shift)
    learnt = with_recalibration(model.learnt, shift, len(patients), int(had_event.sum()))
    return Model(model.method, model.cohort, learnt, model.smallest_group)


def _classes_and_weights(cohort: Cohort) -> tuple[Ints, Floats]:
    outcome = cohort.schema.outcome
    follow_up = cohort.follow_up
    if follow_up is None or not isinstance(outcome, TimedOutcome):
        return cohort.outcomes, np.ones(len(cohort))
    if follow_up.times.max() < outcome.horizon:
        raise BadInput(f"No patient was followed as far as the horizon, {outcome.horizon:g}.", "cohort")
    return follow_up.classes_at(outcome.horizon), follow_up.weights(outcome.horizon)


def fit_shift(probabilities: Floats, classes: Ints, event: int, weights: Floats) -> Shift:
    """The likeliest shift, given the priors, of (patients, classes) probabilities."""
    risks = probabilities[:, event]
    count = probabilities.shape[1]
    intercept, slope = _line(np.log(risks) - np.log1p(-risks), classes == event, weights)
    left = weights * (1 - Shift(0, np.array([intercept]), slope).of_risks(risks))
    seen = np.delete(np.bincount(classes, weights, count).astype(np.float64), event)
    tilts = _tilts(np.delete(probabilities, event, axis=1), left, seen)
    return Shift(event, np.insert(tilts, event, intercept), slope)


def _line(log_odds: Floats, had_event: Flags, weights: Floats) -> tuple[float, float]:
    # About this centre the slope barely moves the mean risk, so the two priors do not pull at each other.
    centre = float(np.average(log_odds, weights=weights / np.cosh(log_odds / 2) ** 2))
    terms = np.stack([np.ones(len(log_odds)), log_odds - centre])
    level, tilt = _logistic(terms, log_odds, had_event, weights, np.array([_INTERCEPT_PRIOR, _SLOPE_PRIOR]))
    if 1 + tilt < _LEAST_SLOPE:
        tilt = _LEAST_SLOPE - 1
        offsets = log_odds + tilt * terms[1]
        (level,) = _logistic(terms[:1], offsets, had_event, weights, np.array([_INTERCEPT_PRIOR]))
    return float(level - tilt * centre), float(1 + tilt)


def _logistic(terms: Floats, offsets: Floats, had_event: Flags, weights: Floats, priors: Floats) -> Floats:
    """Newton's method. `terms` is (terms, patients), and `priors` their coefficients' deviations."""
    coefficients = np.zeros(len(terms))
    for _ in range(_MAX_STEPS):
        fitted = 0.5 + 0.5 * np.tanh((offsets + coefficients @ terms) / 2)
        gradient = terms @ (weights * (had_event - fitted)) - coefficients / priors**2
        curvature = (terms * (weights * fitted * (1 - fitted))) @ terms.T + np.diag(priors**-2)
        step = np.linalg.solve(curvature, gradient)
        move = np.sqrt(np.mean((step @ terms) ** 2))
        # A whole step overshoots where the fitted risks are near 0 or 1.
        coefficients += step / max(1.0, move)
        if move < 1e-9:
            break
    return coefficients


def _tilts(probabilities: Floats, left: Floats, seen: Floats) -> Floats:
    """Log weights by which the other classes share what the event has `left`, to match the totals `seen`."""
    tilts = np.zeros(len(seen))
    log_shares = np.log(probabilities)
    for _ in range(_MAX_STEPS):
        expected = left @ softmax(log_shares + tilts)
        # Each class also has one made-up patient, who keeps a class that is seldom seen near its old share.
        step = np.log((seen + 1) / (expected + np.exp(tilts)))
        tilts += step
        if np.ptp(step) < 1e-9:
            break
    return tilts
