"""Ridge logistic regression in which some coefficients must keep a sign, which scikit-learn cannot fit."""

from collections.abc import Iterator

import numpy as np

from bedside.data import Cohort, Floats
from bedside.methods.probability import softmax

# Keeps the intercept of a class that nobody has finite.
_INTERCEPT_PENALTY = 1e-3


def signed_ridge_path(
    terms: Floats, signs: Floats, cohort: Cohort, reference: int, penalties: Floats
) -> Iterator[Floats]:
    """For each penalty, the (terms + 1, classes) weights; the last row is the intercepts.

    `signs` bind the log odds of the event against the class `reference`. The event's weights are held as
    that difference, so the bounds are a box, and L-BFGS-B solves the problem.
    """
    from scipy.optimize import Bounds, minimize

    event = cohort.schema.outcome.event_index
    classes = len(cohort.class_counts)
    design = np.column_stack([terms, np.ones(len(terms))])
    observed = cohort.outcomes[:, None] == np.arange(classes)
    to_weights = np.eye(classes)
    to_weights[reference, event] = 1
    bound_signs = np.zeros((design.shape[1], classes))
    bound_signs[:-1, event] = signs
    bounds = Bounds(
        np.where(bound_signs > 0, 0, -np.inf).ravel(), np.where(bound_signs < 0, 0, np.inf).ravel()
    )

    def loss_and_gradient(parameters: Floats, precisions: Floats) -> tuple[float, Floats]:
        weights = parameters.reshape(-1, classes) @ to_weights
        fitted = softmax(design @ weights)
        loss = (precisions * weights**2).sum() / 2 - np.log(fitted[observed]).sum()
        gradient = (design.T @ (fitted - observed) + precisions * weights) @ to_weights.T
        return loss / len(design), gradient.ravel() / len(design)

    parameters = np.zeros(bound_signs.size)
    for penalty in penalties:
        # With two classes scikit-learn penalises their difference, of which each has half.
        of_terms = np.full(len(signs), penalty * (2 if classes == 2 else 1))
        precisions = np.append(of_terms, _INTERCEPT_PENALTY)[:, None]
        parameters = minimize(
            loss_and_gradient, parameters, (precisions,), "L-BFGS-B", jac=True, bounds=bounds, tol=1e-9
        ).x
        yield parameters.reshape(-1, classes) @ to_weights
