"""Cox's partial likelihood with case weights and Efron's ties, and its ridge-penalised maximum.

The formulas are those of Therneau and Grambsch, Modeling Survival Data (2000), sections 3.1, 3.3 and 7.3.
Of d events tied at one time, the k-th (from 0) sees the risk set less k/d of each of them, and counts for
their mean weight.
"""

from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats
from bedside.methods.directions import BoundedMaximum, sign_constraints, with_signs

_MAX_STEPS = 25
# Limits on how far one Newton step moves any row's log hazard: the most that it may, the move after which the
# information is computed afresh, and the move at which the fit has converged.
_MAX_MOVE = 1.0
_REFRESH_MOVE = 0.5
_CONVERGED_MOVE = 1e-3


class _RiskSets(NamedTuple):
    # For each row: its case weight times exp(linear predictor).
    risks: Floats
    # For each event: the sum of `risks` over its risk set, with Efron's correction.
    denominators: Floats
    # For each row: its weighted number of expected events.
    expected: Floats


class PartialLikelihood:
    """The log partial likelihood of right-censored rows, as a function of the coefficients."""

    def __init__(self, design: Floats, times: Floats, is_event: Flags, weights: Floats) -> None:
        # A row that left before the first event is in no risk set.
        rows = np.flatnonzero(times >= times[is_event].min(initial=np.inf))
        # Latest first, and a time's events last. A risk set is then the rows up to the last tied event.
        rows = rows[np.lexsort((is_event[rows], -times[rows]))]
        self._design = design[rows]
        self._weights = weights[rows]
        self._observed = self._weights * is_event[rows]
        self._events = np.flatnonzero(is_event[rows])
        _, firsts, self._ties, sizes = np.unique(
            -times[rows][self._events], return_index=True, return_inverse=True, return_counts=True
        )
        # For each event: the rows at which its tied events start and end, its k/d, and their mean weight.
        self._starts = self._events[firsts][self._ties]
        self._ends = self._starts + sizes[self._ties]
        self._fractions = (self._events - self._starts) / sizes[self._ties]
        self._mean_weights = (np.bincount(self._ties, self._weights[self._events]) / sizes)[self._ties]

    def score(self, coefficients: Floats) -> Floats:
        """The gradient: the design's columns times the martingale residuals."""
        return (self._observed - self._risk_sets(coefficients).expected) @ self._design

    def information(self, coefficients: Floats) -> Floats:
        """The negative Hessian: the sum over events of the design's weighted covariance in the risk set."""
        risks, denominators, expected = self._risk_sets(coefficients)
        means = self._risk_set_sums(self._design * risks[:, None])
        means *= (np.sqrt(self._mean_weights) / denominators)[:, None]
        weighted = self._design * np.sqrt(expected)[:, None]
        information: Floats = weighted.T @ weighted - means.T @ means
        return information

    def covariance(self, coefficients: Floats, penalty: float) -> Floats:
        """The inverse of the penalised information."""
        penalised = self.information(coefficients) + penalty * np.eye(len(coefficients))
        return np.linalg.inv(penalised).astype(np.float64)

    def robust_covariance(self, coefficients: Floats, penalty: float) -> Floats:
        """The covariance, plus what sampling the heavier rows added to it: a sandwich of score residuals.

        This is the two-phase variance of a case-cohort design (Borgan and others, 2000). The lightest rows
        are taken to be all that there were.
        """
        covariance = self.covariance(coefficients, penalty)
        left_out = 1 - self._weights.min(initial=np.inf) / self._weights
        if not left_out.any():
            return covariance
        influences = (self._score_residuals(coefficients) * np.sqrt(left_out)[:, None]) @ covariance
        robust: Floats = covariance + influences.T @ influences
        return robust

    def ridge_path(self, penalties: Floats, signs: Floats | None = None) -> list[Floats]:
        """For each penalty λ, the β that maximises the log likelihood less λ|β|²/2, by Newton's method.

        Each fit starts from the one before, so give the strongest penalty first. A coefficient keeps its
        sign in `signs`, unless that is 0.
        """
        coefficients = np.zeros(self._design.shape[1])
        signs = np.zeros_like(coefficients) if signs is None else signs
        constraints = sign_constraints(signs, len(signs))
        path = []
        for penalty in penalties:
            covariance = self.covariance(coefficients, penalty)
            for _ in range(_MAX_STEPS):
                unbounded = coefficients + covariance @ (self.score(coefficients) - penalty * coefficients)
                change = BoundedMaximum.of(unbounded, covariance, constraints).coefficients - coefficients
                move = np.abs(self._design @ change).max(initial=0)
                coefficients = coefficients + change / max(1, move / _MAX_MOVE)
                if move < _CONVERGED_MOVE:
                    break
                if move > _REFRESH_MOVE:
                    covariance = self.covariance(coefficients, penalty)
            path.append(with_signs(coefficients, signs))
        return path

    def _score_residuals(self, coefficients: Floats) -> Floats:
        """(rows, columns): each row's weighted part in the score. Ties are taken as by Breslow."""
        risks, denominators, _ = self._risk_sets(coefficients)
        means = self._risk_set_sums(self._design * risks[:, None]) / denominators[:, None]
        increments = np.zeros((len(risks), 1 + means.shape[1]))
        hazards = (self._mean_weights / denominators)[:, None]
        np.add.at(increments, self._ends - 1, np.hstack([hazards, hazards * means]))
        totals = increments[::-1].cumsum(axis=0)[::-1]
        residuals: Floats = -risks[:, None] * (self._design * totals[:, :1] - totals[:, 1:])
        residuals[self._events] += self._weights[self._events, None] * (self._design[self._events] - means)
        return residuals

    def _risk_sets(self, coefficients: Floats) -> _RiskSets:
        linear = self._design @ coefficients
        # A constant cancels from the likelihood, and this one prevents overflow.
        risks = self._weights * np.exp(linear - linear.max(initial=0))
        denominators = self._risk_set_sums(risks[:, None].copy())[:, 0]
        # Each event's increment of the cumulative baseline hazard. A row has those of its own time or before.
        increments = self._mean_weights / denominators
        hazards = np.bincount(self._ends - 1, increments, len(risks))[::-1].cumsum()[::-1].astype(np.float64)
        hazards[self._events] -= np.bincount(self._ties, increments * self._fractions)[self._ties]
        return _RiskSets(risks, denominators, risks * hazards)

    def _risk_set_sums(self, values: Floats) -> Floats:
        """(events, columns): the sums of (rows, columns) over each event's risk set. Overwrites `values`."""
        totals = np.cumsum(values, axis=0, out=values)
        sums: Floats = totals[self._ends - 1]
        tied = np.flatnonzero(self._fractions)
        starts = self._starts[tied]
        before = np.where(starts[:, None] > 0, totals[starts - 1], 0)
        sums[tied] -= self._fractions[tied, None] * (sums[tied] - before)
        return sums
