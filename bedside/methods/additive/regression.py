"""Multinomial logistic regression whose ridge penalties are set by empirical Bayes, with no inner folds."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.methods.additive.prior import Prior, updates_prior
from bedside.methods.additive.terms import Terms
from bedside.methods.directions import BoundedMaximum, sign_constraints
from bedside.methods.probability import softmax

STEPS = 12
_INTERCEPT_VARIANCE = 100.0
# No step moves a row's log odds by more than this: Newton's method overshoots where a class is rare.
_MAX_MOVE = 8.0
_MAX_HALVINGS = 8
_MAX_ROOT_CELLS = 1_000_000


class LogisticFit(NamedTuple):
    """The posterior mode, and Laplace's approximation around it. The fields' names are the stored arrays'."""

    # (classes, columns + 1), with a sum of zero over the classes. The last column is the intercept.
    coefficients: Floats
    # For a row of the design, |root[k] @ row|² is the variance of class k's log odds. If only one is kept, it
    # is the event's, and serves for all.
    root: Floats


def fit_logistic(
    terms: Terms, design: Floats, outcomes: Ints, base_rates: Floats, event: int, row_weight: float = 1.0
) -> LogisticFit:
    """The penalised fit, by Newton's method with step halving.

    It takes one class at a time, so that the cost is linear in the classes. The design's columns are the
    terms, then any pairs. Every row has the case weight `row_weight`. With two classes, each step keeps the
    terms' signs. The covariance ignores those bounds, or a coefficient at one would seem to be known exactly.
    """
    design = np.column_stack([design, np.ones(len(design))])
    classes = len(base_rates)
    prior = Prior(terms, pairs=design.shape[1] - len(terms) - 1)
    # With two classes, one set of coefficients says everything.
    fitted_classes = [event] if classes == 2 else range(classes)
    coefficients = np.zeros((classes, design.shape[1]))
    coefficients[:, -1] = np.log(base_rates) - np.log(base_rates[1 - event] if classes == 2 else 1 / classes)
    constraints = sign_constraints(terms.signs if classes == 2 else np.empty(0), design.shape[1])
    linear_predictors = design @ coefficients.T
    roots = dict.fromkeys(
        fitted_classes if len(fitted_classes) * design.shape[1] ** 2 <= _MAX_ROOT_CELLS else [event],
        np.empty(0),
    )
    for step in range(STEPS):
        precisions = 1 / np.append(prior.variances(), _INTERCEPT_VARIANCE)
        effective_parameters = np.zeros(len(precisions))
        for outcome in fitted_classes:
            current = coefficients[outcome]
            fitted = softmax(linear_predictors)[:, outcome]
            root = _covariance_root(design, row_weight * fitted * (1 - fitted), precisions)
            observed = outcomes == outcome
            change = root @ (row_weight * (observed - fitted) @ design - current * precisions) @ root
            if len(constraints):
                bounded = BoundedMaximum.of(current + change, root.T @ root, constraints)
                change = bounded.coefficients - current
                effective_parameters += bounded.effective_parameters(precisions)
            else:
                effective_parameters += 1 - (root**2).sum(axis=0) * precisions
            moves = design @ change
            step_size = _MAX_MOVE / max(_MAX_MOVE, np.abs(moves).max())
            # A step that makes the fit worse is halved. Otherwise steps can swing to and fro for ever.
            for _ in range(_MAX_HALVINGS):
                gain = step_size * moves @ observed - np.log1p(fitted * np.expm1(step_size * moves)).sum()
                if (
                    row_weight * gain
                    >= step_size * (precisions * change) @ (current + step_size * change / 2) - 1e-9
                ):
                    break
                step_size /= 2
            coefficients[outcome] += step_size * change
            linear_predictors[:, outcome] += step_size * moves
            if outcome in roots:
                roots[outcome] = root
        if classes > 2:
            # Adding the same to every class changes no probability, and this choice pays the least penalty.
            coefficients -= coefficients.mean(axis=0)
            effective_parameters *= (classes - 1) / classes
        if updates_prior(step, STEPS):
            prior.update((coefficients[:, :-1] ** 2).sum(axis=0), effective_parameters[:-1].clip(0))
    coefficients -= coefficients.mean(axis=0)
    return LogisticFit(coefficients, np.array([*roots.values()], order="C"))


def _covariance_root(design: Floats, weights: Floats, precisions: Floats) -> Floats:
    """R such that RᵀR is the inverse of the penalised Hessian."""
    from scipy.linalg import cholesky, lapack

    weighted = design * np.sqrt(weights)[:, None]
    hessian = weighted.T @ weighted
    hessian[np.diag_indices_from(hessian)] += precisions
    root: Floats = lapack.dtrtri(cholesky(hessian.T, lower=True, overwrite_a=True), lower=1, overwrite_c=1)[0]
    return root
