"""Cox regression with time-varying coefficients, whose ridge penalties are set by empirical Bayes.

A coefficient is β + θ g(t), as in Grambsch and Therneau (1994). Time is grouped into the baseline hazard's
steps, so the likelihood is that of a piecewise exponential model with its baseline profiled out.
"""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.methods.additive.prior import Prior, updates_prior
from bedside.methods.additive.terms import Terms
from bedside.methods.directions import BoundedMaximum, sign_constraints
from bedside.methods.timed.baseline import Exposure

_STEPS = 10
# No step moves a row's log hazard by more than this: Newton's method overshoots where a finding is rare.
_MAX_MOVE = 3.0
# Before the data, the prior variance of a term's slope in time over that of the term. This guess has the
# weight of one effective parameter.
_SLOPE_VARIANCE_RATIO = 0.3
# Only the terms with the strongest effects may vary with time, since fitting is cubic in the coefficients.
_MAX_TIME_VARYING = 100


class CauseFit(NamedTuple):
    """One cause's fit. A row's log hazard ratio is row @ (coefficients[0] + g(t) × coefficients[1])."""

    coefficients: Floats
    # The columns that have a slope, and the covariance of all the constants followed by those slopes.
    time_varying: Ints
    covariance: Floats
    # The mean row among the events: there the hazard is as precise as the baseline's.
    centre: Floats
    # Each row's expected number of events.
    expected: Floats


def fit_cause(
    terms: Terms, design: Floats, exposure: Exposure, cause: int, time_transform: Floats, signs: Floats
) -> CauseFit:
    """The penalised fit of one cause, by Newton's method. The other causes count as censoring.

    A term with one of `signs` keeps it at every time. The covariance ignores those bounds, as for classes.
    """
    events = exposure.events(cause)
    width = design.shape[1]
    prior = Prior(terms, pairs=width - len(terms))
    time_varying = _strongest_columns(design, exposure, events)
    extended = np.hstack([design, design[:, time_varying]])
    coefficients = np.zeros(extended.shape[1])
    constraints = _constraints(signs, width, time_varying)
    slope_variance_ratio = _SLOPE_VARIANCE_RATIO
    # (steps, 2) and (steps, coefficients): 1 for a constant, and g(t) for a slope.
    time_factors = np.column_stack([np.ones(len(time_transform)), time_transform])
    multipliers = np.repeat(time_factors, [width, len(time_varying)], axis=1)
    counts = events.sum(axis=0)
    observed = (events.T @ extended * multipliers).sum(axis=0)
    for step in range(_STEPS):
        variances = prior.variances()
        precisions = 1 / np.append(variances, slope_variance_ratio * variances[time_varying])
        expected = exposure.at_risk * np.exp(extended @ (multipliers * coefficients).T)
        expected /= expected.sum(axis=0) + 1e-300
        means = expected.T @ extended * multipliers
        expected *= counts
        covariance = _penalised_inverse(
            _gram(extended, width, expected, time_transform) - (means.T * counts) @ means, precisions
        )
        unbounded = coefficients + covariance @ (observed - counts @ means - precisions * coefficients)
        bounded = BoundedMaximum.of(unbounded, covariance, constraints)
        change = bounded.coefficients - coefficients
        move = (np.abs(design @ change[:width]) + np.abs(extended[:, width:] @ change[width:])).max()
        coefficients += change * _MAX_MOVE / max(_MAX_MOVE, move)
        if updates_prior(step, _STEPS):
            effective_parameters = bounded.effective_parameters(precisions).clip(0)
            prior.update(coefficients[:width] ** 2, effective_parameters[:width])
            sizes = (coefficients[width:] ** 2 / variances[time_varying]).sum()
            slope_variance_ratio = (sizes + _SLOPE_VARIANCE_RATIO) / (effective_parameters[width:].sum() + 1)
    slopes = np.zeros(width)
    slopes[time_varying] = coefficients[width:]
    centre = observed[:width] / max(1, counts.sum())
    return CauseFit(
        np.array([coefficients[:width], slopes]), time_varying, covariance, centre, expected.sum(axis=1)
    )


def _constraints(signs: Floats, width: int, time_varying: Ints) -> Floats:
    """The matrix A for which A(β, θ) ≥ 0 keeps the signs at both ends of time, where g is −1 and 1."""
    of_constants = sign_constraints(signs, width)
    of_slopes = of_constants[:, time_varying]
    at_start = np.hstack([of_constants, -of_slopes])
    at_end = np.hstack([of_constants, of_slopes])
    return np.vstack([at_start, at_end[of_slopes.any(axis=1)]])


def _strongest_columns(design: Floats, exposure: Exposure, events: Floats) -> Ints:
    """The columns with the highest score statistics, each tested alone, in ascending order."""
    expected = exposure.at_risk @ (events.sum(axis=0) / (exposure.at_risk.sum(axis=0) + 1e-300))
    scores = ((events.sum(axis=1) - expected) @ design) ** 2 / (expected @ design**2 + 1e-9)
    return np.sort(np.argsort(-scores, kind="stable")[:_MAX_TIME_VARYING])


def _gram(extended: Floats, width: int, expected: Floats, time_transform: Floats) -> Floats:
    """The sum over rows and steps of the expected events times each product of two columns."""
    plain, once, twice = (expected @ time_transform**power for power in range(3))
    constant = extended[:, :width] * np.sqrt(plain)[:, None]
    slopes = extended[:, width:] * np.sqrt(twice)[:, None]
    mixed = extended[:, :width].T @ (extended[:, width:] * once[:, None])
    return np.block([[constant.T @ constant, mixed], [mixed.T, slopes.T @ slopes]])


def _penalised_inverse(information: Floats, precisions: Floats) -> Floats:
    return np.linalg.inv(information + np.diag(precisions)).astype(np.float64)
