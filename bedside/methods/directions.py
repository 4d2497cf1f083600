"""Stated directions, which a regression honours by bounding the coefficients of rising terms at zero."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Schema, Variable, listing
from bedside.methods.method import Method

_SIGNS = {"up": 1.0, "down": -1.0, None: 0.0}
_MAX_NAMED = 3


def sign_of(variable: Variable) -> float:
    """1 if the risk must never fall as the variable rises, −1 if it must never rise, and otherwise 0."""
    return _SIGNS[variable.direction]


def ignored_direction_notes(method: Method, schema: Schema) -> tuple[str, ...]:
    """A note for `Predictor.notes` that this method does not honour the stated directions, if any are."""
    titles = [variable.title for variable in schema.variables if variable.direction]
    if not titles or not method.ignores_directions:
        return ()
    return (
        f"{method.name} does not honour the directions stated for {listing(titles, _MAX_NAMED)}, so a "
        "risk can move against them. ensemble, additive, logistic and cox do.",
    )


def sign_constraints(signs: Floats, width: int) -> Floats:
    """The (bounded terms, width) matrix A for which Aβ ≥ 0 gives the leading coefficients these signs."""
    bounded = np.flatnonzero(signs)
    constraints = np.zeros((len(bounded), width))
    constraints[np.arange(len(bounded)), bounded] = signs[bounded]
    return constraints


def with_signs(coefficients: Floats, signs: Floats) -> Floats:
    """The coefficients, with zero for any that has the wrong sign."""
    return np.where(coefficients * signs < 0, 0, coefficients)


class BoundedMaximum(NamedTuple):
    """The maximum of a quadratic log posterior under linear constraints."""

    coefficients: Floats
    # The share of each coefficient that the binding constraints leave free, and its variance given them.
    free_shares: Floats
    variances: Floats

    @classmethod
    def of(cls, unbounded: Floats, covariance: Floats, constraints: Floats) -> "BoundedMaximum":
        """The β nearest to `unbounded`, in the Mahalanobis distance, for which `constraints` @ β ≥ 0.

        Lawson and Hanson's active set method solves the dual problem, for the Lagrange multipliers.
        """
        if not len(constraints):
            return cls(unbounded, np.ones(len(unbounded)), covariance.diagonal())
        from scipy.linalg import cholesky, solve_triangular
        from scipy.optimize import nnls

        responses = constraints @ covariance
        gram = responses @ constraints.T
        root = cholesky(gram)
        target = -solve_triangular(root, constraints @ unbounded, trans="T")
        multipliers = nnls(root, target, maxiter=30 * len(root))[0]
        binds = multipliers > 0
        solved = np.linalg.solve(gram[np.ix_(binds, binds)], responses[binds])
        return cls(
            unbounded + multipliers @ responses,
            1 - (solved * constraints[binds]).sum(axis=0),
            covariance.diagonal() - (solved * responses[binds]).sum(axis=0),
        )

    def effective_parameters(self, precisions: Floats) -> Floats:
        """How far the data, not the prior, set each coefficient. One that is held at zero counts as none."""
        return self.free_shares - self.variances * precisions
