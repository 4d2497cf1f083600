"""Cox regression with drifting effects, whose penalties are chosen by the evidence (MacKay 1992)."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.methods.additive.regression import Prior
from bedside.methods.timed.baseline import Exposure

_STEPS = 10
# The last steps leave the penalties alone, so that the coefficients settle.
_SETTLING_STEPS = 2
# No step moves a row's log hazard by more than this: Newton's method overshoots where a finding is rare.
_MAX_MOVE = 3.0
# The prior variance of a term's drift over that of the term, before the data. It counts as one term's worth.
_DRIFT = 0.3
# Only the terms with the clearest effects may drift, since fitting is cubic in the coefficients.
_MAX_DRIFTING = 100


class Regression(NamedTuple):
    """In a step, a row's log hazard is row @ (coefficients[0] + phase × coefficients[1]), plus a constant."""

    coefficients: Floats
    # The columns that drift, and the covariance of all the steady coefficients followed by their drifts.
    drifting: Ints
    covariance: Floats
    # The mean row among the events: there the hazard is as sure as the cohort's own.
    centre: Floats
    # Each row's events, as fitted.
    expected: Floats


def regress(
    prior: Prior, design: Floats, exposure: Exposure, cause: int, time_transform: Floats
) -> Regression:
    """Newton's method on the partial likelihood, in which the other causes count as censoring."""
    events = exposure.events(cause)
    width = design.shape[1]
    drifting = _strongest_columns(design, exposure, events)
    both = np.hstack([design, design[:, drifting]])
    coefficients = np.zeros(both.shape[1])
    drift = _DRIFT
    # (steps, 2) and (steps, coefficients): what multiplies each kind of coefficient, and each, in a step.
    kinds = np.column_stack([np.ones(len(time_transform)), time_transform])
    factors = np.repeat(kinds, [width, len(drifting)], axis=1)
    counts = events.sum(axis=0)
    observed = (events.T @ both * factors).sum(axis=0)
    for step in range(_STEPS):
        variances = prior.variances()
        precisions = 1 / np.append(variances, drift * variances[drifting])
        expected = exposure.at_risk * np.exp(both @ (factors * coefficients).T)
        expected /= expected.sum(axis=0) + 1e-300
        means = expected.T @ both * factors
        expected *= counts
        covariance = _inverse(
            _gram(both, width, expected, time_transform) - (means.T * counts) @ means, precisions
        )
        change = covariance @ (observed - counts @ means - precisions * coefficients)
        longest = (np.abs(design @ change[:width]) + np.abs(both[:, width:] @ change[width:])).max()
        coefficients += change * _MAX_MOVE / max(_MAX_MOVE, longest)
        if 0 < step < _STEPS - _SETTLING_STEPS:
            effective_parameters = (1 - covariance.diagonal() * precisions).clip(0)
            prior.update(coefficients[:width] ** 2, effective_parameters[:width])
            sizes = (coefficients[width:] ** 2 / variances[drifting]).sum()
            drift = (sizes + _DRIFT) / (effective_parameters[width:].sum() + 1)
    drifts = np.zeros(width)
    drifts[drifting] = coefficients[width:]
    centre = observed[:width] / max(1, counts.sum())
    return Regression(
        np.array([coefficients[:width], drifts]), drifting, covariance, centre, expected.sum(axis=1)
    )


def _strongest_columns(design: Floats, exposure: Exposure, events: Floats) -> Ints:
    """By Rao's score test of each column alone."""
    expected = exposure.at_risk @ (events.sum(axis=0) / (exposure.at_risk.sum(axis=0) + 1e-300))
    scores = ((events.sum(axis=1) - expected) @ design) ** 2 / (expected @ design**2 + 1e-9)
    return np.sort(np.argsort(-scores, kind="stable")[:_MAX_DRIFTING])


def _gram(both: Floats, width: int, expected: Floats, time_transform: Floats) -> Floats:
    """The sum over rows and steps of the expected events times each product of two columns."""
    plain, once, twice = (expected @ time_transform**power for power in range(3))
    constant = both[:, :width] * np.sqrt(plain)[:, None]
    drifts = both[:, width:] * np.sqrt(twice)[:, None]
    mixed = both[:, :width].T @ (both[:, width:] * once[:, None])
    return np.block([[constant.T @ constant, mixed], [mixed.T, drifts.T @ drifts]])


def _inverse(information: Floats, precisions: Floats) -> Floats:
    return np.linalg.inv(information + np.diag(precisions)).astype(np.float64)
