"""Multinomial regression whose penalties are chosen by the evidence (MacKay 1992), with no inner folds."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.methods.additive.terms import Kind, Terms
from bedside.methods.probability import softmax

STEPS = 12
# The last steps leave the penalties alone, so that the coefficients settle.
_SETTLING_STEPS = 2
_INTERCEPT_VARIANCE = 100.0
# No step moves a row's score by more than this: Newton's method overshoots where a class is rare.
_LONGEST_MOVE = 8.0
_MAX_HALVINGS = 8
_MAX_ROOT_CELLS = 1_000_000
# Before the data: the variance of the log odds, and each kind's relative variance.
_SPREAD = 2.0
_KIND_VARIANCES = np.array([0.3 if kind == Kind.WAVE else 1.0 for kind in Kind])
# How many well-determined terms it takes to move each level of the prior halfway from the level above.
_OVERALL_INERTIA = 0.5
_KIND_INERTIA = 2.0
_FEATURE_INERTIA = 3.0


class Regression(NamedTuple):
    # (classes, columns), with a sum of zero over the classes.
    coefficients: Floats
    # For a row of the design, |root[k] @ row|² is the variance of class k's log odds. If only one is kept, it
    # is the event's, and serves for all.
    root: Floats


class Prior:
    """A coefficient's variance is that of its kind times the relevance of its feature, or pair."""

    def __init__(self, terms: Terms, pairs: int) -> None:
        features = len(terms.starts) - 1
        self._kinds = np.append(terms.kinds, np.full(pairs, Kind.PAIR))
        self._features = np.append(terms.features, features + np.arange(pairs))
        self._relevance = np.ones(features + pairs)
        self._start = _SPREAD / max(1, features)
        self._scales = np.full(len(Kind), self._start)

    def variances(self) -> Floats:
        variances: Floats = (self._scales * _KIND_VARIANCES)[self._kinds] * self._relevance[self._features]
        return variances

    def update(self, squares: Floats, determined: Floats) -> None:
        """Scale each level so that its squared coefficients match how far the data determined them."""
        sizes = (squares / self.variances()).sum() + _OVERALL_INERTIA * self._start / self._scales[0]
        self._scales *= sizes / (determined.sum() + _OVERALL_INERTIA)

        sizes, counts = self._by(self._kinds, len(Kind), squares, determined)
        typical = np.exp(np.average(np.log(self._scales), weights=counts + 1e-9))
        self._scales = (sizes * self._scales + _KIND_INERTIA * typical) / (counts + _KIND_INERTIA)

        sizes, counts = self._by(self._features, len(self._relevance), squares, determined)
        self._relevance = (sizes * self._relevance + _FEATURE_INERTIA) / (counts + _FEATURE_INERTIA)

    def _by(self, groups: Ints, count: int, squares: Floats, determined: Floats) -> tuple[Floats, Floats]:
        sums = np.array(
            [np.bincount(groups, each, count) for each in (squares / self.variances(), determined)]
        )
        return sums[0], sums[1]


def regress(
    terms: Terms, design: Floats, outcomes: Ints, base_rates: Floats, event: int, worth: float = 1.0
) -> Regression:
    """Newton's method, one class at a time, so that the cost is linear in the classes.

    The design's columns are the terms, then any pairs, then ones. Each row counts as `worth` of one.
    """
    classes = len(base_rates)
    prior = Prior(terms, pairs=design.shape[1] - len(terms) - 1)
    # With two classes, one set of coefficients says everything.
    free = [event] if classes == 2 else range(classes)
    coefficients = np.zeros((classes, design.shape[1]))
    coefficients[:, -1] = np.log(base_rates) - np.log(base_rates[1 - event] if classes == 2 else 1 / classes)
    scores = design @ coefficients.T
    roots = dict.fromkeys(
        free if len(free) * design.shape[1] ** 2 <= _MAX_ROOT_CELLS else [event], np.empty(0)
    )
    for step in range(STEPS):
        precisions = 1 / np.append(prior.variances(), _INTERCEPT_VARIANCE)
        determined = np.zeros(len(precisions))
        for outcome in free:
            own = coefficients[outcome]
            fitted = softmax(scores)[:, outcome]
            root = _covariance_root(design, worth * fitted * (1 - fitted), precisions)
            happened = outcomes == outcome
            change = root @ (worth * (happened - fitted) @ design - own * precisions) @ root
            moves = design @ change
            length = _LONGEST_MOVE / max(_LONGEST_MOVE, np.abs(moves).max())
            # A step that makes the fit worse is halved. Otherwise steps can swing to and fro for ever.
            for _ in range(_MAX_HALVINGS):
                gain = length * moves @ happened - np.log1p(fitted * np.expm1(length * moves)).sum()
                if worth * gain >= length * (precisions * change) @ (own + length * change / 2) - 1e-9:
                    break
                length /= 2
            coefficients[outcome] += length * change
            scores[:, outcome] += length * moves
            determined += 1 - (root**2).sum(axis=0) * precisions
            if outcome in roots:
                roots[outcome] = root
        if classes > 2:
            # Adding the same to every class changes no probability, and this choice pays the least penalty.
            coefficients -= coefficients.mean(axis=0)
            determined *= (classes - 1) / classes
        if 0 < step < STEPS - _SETTLING_STEPS:
            prior.update((coefficients[:, :-1] ** 2).sum(axis=0), determined[:-1].clip(0))
    coefficients -= coefficients.mean(axis=0)
    return Regression(coefficients, np.array([*roots.values()], order="C"))


def _covariance_root(design: Floats, weights: Floats, precisions: Floats) -> Floats:
    """R such that RᵀR is the inverse of the penalised Hessian."""
    from scipy.linalg import cholesky, lapack

    weighted = design * np.sqrt(weights)[:, None]
    hessian = weighted.T @ weighted
    hessian[np.diag_indices_from(hessian)] += precisions
    root: Floats = lapack.dtrtri(cholesky(hessian.T, lower=True, overwrite_a=True), lower=1, overwrite_c=1)[0]
    return root
