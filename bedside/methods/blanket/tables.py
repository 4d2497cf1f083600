"""Smoothed tables of log likelihood ratios: one for each arc that a fitted blanket may have."""

from typing import NamedTuple

import numpy as np

from bedside.data import Cohort, Floats
from bedside.kernels.arc_tables import NO_FEATURE, count_pairs
from bedside.methods.prepare.grid import Grid

# Prior standard deviations of log odds: for a trend, per standard deviation of the number; for a bend in it;
# and for a category's level.
_TREND = 1.5
_BEND = 0.5
_LEVEL = 1.0
# In place of the bend, for a number whose risk moves in steps.
_ROUGHNESS = 0.8
# A bend's length scale, as a share of the number's knots.
_BEND_LENGTH = 0.25
# An interaction's prior standard deviation, over the product of its two variables'.
_INTERACTION = 0.4
_INTERCEPT = 10.0
# A table bends in at most this many ways for each feature. Only a category of more levels loses any.
_MAX_SHAPES = 128
_NEWTON_STEPS = 8
# No step moves a cell's log odds by more than this: Newton's method overshoots where a class is rare.
_MAX_MOVE = 3.0


class Table(NamedTuple):
    """Each field is (cells, classes)."""

    # ln P(cell | class) − ln P(cell).
    log_ratios: Floats
    # The same, had one of the cell's rows been left out: a row of that class, or a row of another.
    without_member: Floats
    without_other: Floats
    # The posterior variance of each class's log odds.
    variances: Floats


class Tables:
    """Estimates the tables of one cohort."""

    def __init__(self, cohort: Cohort, grid: Grid) -> None:
        self._cohort = cohort
        self._arities = grid.bins.arities
        self.positions = grid.positions(cohort.values)
        self._shapes: list[Floats] = []
        # For each feature, the table of the arc from the outcome: P(feature | class) / P(feature).
        self.of_children: list[Table] = []
        for feature in range(len(grid.bins)):
            counts = self._count(feature, NO_FEATURE)[:, 0]
            priors = _priors(grid, feature, counts.sum(axis=1))
            fits = [_smooth(counts, shapes) for shapes in priors]
            best = int(np.argmax([evidence for _, evidence in fits]))
            table = fits[best][0]
            is_rough = best > 0
            if is_rough:
                # A step may lie anywhere between two knots, where the table has a ramp.
                ordered = slice(len(grid.knots_of(feature)))
                rises = np.ptp(np.gradient(table.log_ratios[ordered], axis=0), axis=1, keepdims=True)
                table.variances[ordered] += rises**2
            self._shapes.append(priors[best])
            self.of_children.append(table)

    def of_link(self, child: int, parent: int) -> Table:
        """The table of an arc between two children: what their joint table adds to their own two."""
        counts = self._count(child, parent)
        down = self._shapes[child]
        across = self._shapes[parent]
        shapes = [
            np.kron(down, np.ones((len(across), 1))),
            np.kron(np.ones((len(down), 1)), across),
            _INTERACTION * np.kron(down[:, :3], across[:, :3]),
        ]
        joint = _smooth(counts.reshape(-1, counts.shape[2]), np.hstack(shapes))[0]
        alone = zip(
            joint, _smooth(counts.sum(axis=1), down)[0], _smooth(counts.sum(axis=0), across)[0], strict=True
        )
        added = Table(*(both - (one[:, None] + other).reshape(both.shape) for both, one, other in alone))
        return added._replace(variances=added.variances.clip(0))

    def _count(self, child: int, parent: int) -> Floats:
        is_alone = parent == NO_FEATURE
        width = 1 if is_alone else self._arities[parent]
        counts = np.zeros((self._arities[child], width, len(self._cohort.class_counts)))
        seconds = np.zeros(len(self.positions)) if is_alone else self.positions[:, parent].copy()
        count_pairs(self.positions[:, child].copy(), seconds, self._cohort.outcomes.astype(np.int64), counts)
        return counts


def _priors(grid: Grid, feature: int, counts: Floats) -> list[Floats]:
    """Roots of the prior covariance of the states' log odds. A number has a smooth one, then a rough one."""
    states = grid.bins.arities[feature]
    if not grid.bins.is_number[feature]:
        commonest = np.argsort(-counts, kind="stable")[:_MAX_SHAPES]
        levels: Floats = _LEVEL * (
            (np.arange(states)[:, None] == commonest) - counts[commonest] / counts.sum()
        )
        return [levels]
    knots = grid.knots_of(feature)
    shares = (counts + 0.5) / (counts + 0.5).sum()
    own = shares[: len(knots)] / shares[: len(knots)].sum()
    places = np.linspace(0, 1, len(knots))
    distances = np.abs(places[:, None] - places) / _BEND_LENGTH
    trend = np.zeros_like(distances)
    # A trend may be straight in the value, or in its place among the knots, which suits a skewed number.
    for scale in (knots / (np.abs(knots).max() or 1), places):
        centred = scale - own @ scale
        trend += _TREND**2 / 2 * np.outer(centred, centred) / (own @ centred**2 or 1)
    smooth = _root(trend + _BEND**2 * np.exp(-(distances**2) / 2), shares)
    return [smooth, _root(trend + _ROUGHNESS**2 * np.exp(-distances), shares)] if len(knots) > 2 else [smooth]


def _root(of_knots: Floats, shares: Floats) -> Floats:
    """(states, shapes): a root of a number's covariance about the cohort's mean, the largest shape first."""
    states = len(shares)
    # Past the knots is the state of a blank that is a finding.
    covariance = _LEVEL**2 * np.eye(states)
    covariance[: len(of_knots), : len(of_knots)] = of_knots
    centring = np.eye(states) - shares
    sizes, shapes = np.linalg.eigh(centring @ covariance @ centring.T)
    root: Floats = (shapes * np.sqrt(sizes.clip(0)))[:, :0:-1]
    return root


def _smooth(counts: Floats, shapes: Floats) -> tuple[Table, float]:
    """The table of (cells, classes) counts, and its log marginal likelihood by Laplace's method.

    It is a ridge logistic regression of each class on the shapes. Leaving out a row is approximated by
    one Newton step (Pregibon 1981).
    """
    design = np.column_stack([shapes, np.full(len(shapes), _INTERCEPT)])
    totals = counts.sum(axis=1)
    rates = ((counts.sum(axis=0) + 0.5) / (totals.sum() + counts.shape[1] / 2))[:, None]
    start = np.log(rates / (1 - rates))
    coefficients = np.zeros((counts.shape[1], design.shape[1]))
    for _ in range(_NEWTON_STEPS):
        log_odds = start + coefficients @ design.T
        risks = 1 / (1 + np.exp(-log_odds))
        weights = risks * (1 - risks)
        covariances = np.linalg.inv(design.T * (totals * weights)[:, None] @ design + np.eye(design.shape[1]))
        change = (covariances @ ((counts.T - totals * risks) @ design - coefficients)[..., None])[..., 0]
        move = np.abs(change @ design.T).max()
        if move < 1e-3:
            break
        coefficients += change * min(1, _MAX_MOVE / move)
    variances = (design @ covariances * design).sum(axis=2)
    influences = variances / (1 - weights * variances).clip(0.1)
    left_out = (log_odds, log_odds - influences * (1 - risks), log_odds + influences * risks)
    # The rates of the classes lose the row too, or its class would show in every table.
    rows = max(totals.sum(), 2)
    own_rates = (rates, (rates * rows - 1).clip(0.25) / (rows - 1), rates * rows / (rows - 1))
    whole, without_member, without_other = (
        (-np.logaddexp(0, -each) - np.log(rate)).T for each, rate in zip(left_out, own_rates, strict=True)
    )
    likelihood = (counts.T * log_odds - totals * np.logaddexp(0, log_odds)).sum()
    evidence = likelihood + (np.linalg.slogdet(covariances)[1].sum() - (coefficients**2).sum()) / 2
    return Table(whole, without_member, without_other, variances.T), float(evidence)
