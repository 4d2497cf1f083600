"""Weighted logistic regression on a few terms, for the calibration measures and for recalibration."""

from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats

_MAX_STEPS = 200
# Both are root mean square changes in the patients' log odds.
_TOLERANCE = 1e-7
_MAX_STEP_SIZE = 2.0


class LogisticFit(NamedTuple):
    coefficients: Floats
    # The inverse of the information matrix, which includes the priors.
    covariance: Floats
    # For each patient, weight × (event - fitted risk). Times the terms, this is the patient's score.
    residuals: Floats
    has_converged: bool


def fit_logistic(
    terms: Floats, offsets: Floats, events: Flags, weights: Floats, prior_precisions: Floats | None = None
) -> LogisticFit:
    """The maximum likelihood fit, or with priors the posterior mode, by damped Newton-Raphson steps.

    The model is logit(risk) = offsets + coefficients @ terms, where `terms` is (terms, patients).
    `prior_precisions` are the inverse variances of Normal priors about zero: a ridge penalty.
    """
    precisions = np.zeros(len(terms)) if prior_precisions is None else prior_precisions
    coefficients = np.zeros(len(terms))
    for _ in range(_MAX_STEPS):
        # The logistic function, in a form that cannot overflow.
        fitted = 0.5 + 0.5 * np.tanh((offsets + coefficients @ terms) / 2)
        residuals = weights * (events - fitted)
        score = terms @ residuals - precisions * coefficients
        information = (terms * (weights * fitted * (1 - fitted))) @ terms.T + np.diag(precisions)
        covariance = np.linalg.pinv(information, hermitian=True).astype(np.float64)
        step = covariance @ score
        step_size = np.sqrt(np.mean((step @ terms) ** 2))
        # A whole step overshoots where the fitted risks are near 0 or 1.
        coefficients += step / max(1.0, step_size / _MAX_STEP_SIZE)
        if step_size < _TOLERANCE:
            break
    return LogisticFit(coefficients, covariance, residuals, has_converged=bool(step_size < _TOLERANCE))
