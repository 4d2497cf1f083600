"""Naive Bayes, the member that reads each variable alone. It varies least when a class has few rows."""

import numpy as np

from bedside.data import Arrays, Cohort, Flags, Floats, nest, unnest
from bedside.kernels.additive import discount_redundant, expand, sum_features
from bedside.methods.contributions import Contributions, ModelOutput
from bedside.methods.ensemble.directions import log_odds_directions
from bedside.methods.prepare.grid import Grid, state_counts
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.sampling import subsample
from bedside.methods.probability import softmax

KNOTS = 8
# Each class's distribution of states is smoothed toward the cohort's, which counts as this many patients.
PRIOR_WEIGHT = 1.0
# Numbers in one pass, which bounds the memory for any width and any number of classes.
_MAX_CELLS = 4_000_000


class NaiveBayes:
    """Likelihood ratios, interpolated between knots, and discounted where variables are correlated."""

    name = "naive-bayes"

    def learn(self, cohort: Cohort) -> Arrays:
        classes = len(cohort.class_counts)
        width = len(cohort.schema.variables)
        sample = subsample(cohort, _MAX_CELLS // max(1, classes * width))
        grid = Grid.of(sample, np.arange(width), KNOTS)
        positions = grid.positions(sample.values)
        class_rows = [sample.outcomes == outcome for outcome in range(classes)]
        tables = [np.empty((0, classes))]
        repeats = design_effect(sample)
        directions = log_odds_directions(cohort)[grid.bins.columns]
        for feature, states in enumerate(grid.bins.arities):
            counts = (
                np.array([state_counts(positions[rows, feature], states) for rows in class_rows]).T / repeats
            )
            overall = (counts.sum(axis=1, keepdims=True) + 0.5) / (counts.sum() + states / 2)
            own = np.log((counts / overall + PRIOR_WEIGHT) / (counts.sum(axis=0) + PRIOR_WEIGHT))
            if directions[feature]:
                ordered = slice(states - (grid.bins.blank_states[feature] >= 0))
                _make_monotone(own[ordered], overall[ordered, 0], directions[feature] > 0)
            tables.append(own)
        table = np.vstack(tables)
        redundancy = _redundancy(_log_likelihood_ratios(grid, table, positions), class_rows)
        return {**nest("grid", grid.arrays()), "table": table, "echoes": redundancy}

    def restore(self, cohort: Cohort, learnt: Arrays) -> "NaivePredictor":
        return NaivePredictor(cohort, learnt)


class NaivePredictor:
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        self._grid = Grid.restore(cohort.schema, unnest("grid", learnt))
        self._table = learnt["table"]
        self._redundancy = learnt["echoes"]
        self._prior = np.log(cohort.base_rates)

    def probabilities(self, patients: Floats) -> Floats:
        return self._probabilities(self._log_odds_ratios(self._grid.positions(patients)))

    def estimate(self, patient: Floats, event: int) -> ModelOutput:
        positions = self._grid.positions(patient[None])
        log_odds_ratios = self._log_odds_ratios(positions)
        is_known = ~np.isnan(positions[0])
        contributions = Contributions(self._grid.bins.columns[is_known], log_odds_ratios[0, is_known])
        return ModelOutput(self._probabilities(log_odds_ratios)[0], 0.0, contributions)

    def _log_odds_ratios(self, positions: Floats) -> Floats:
        return discount_redundant(
            _log_likelihood_ratios(self._grid, self._table, positions), positions, self._redundancy
        )

    def _probabilities(self, log_odds_ratios: Floats) -> Floats:
        return softmax(self._prior + sum_features(log_odds_ratios))


def _make_monotone(table: Floats, shares: Floats, is_rising: bool) -> None:
    """Replace the log odds ratios of a (states, 2) table by their isotonic regression."""
    from scipy.optimize import isotonic_regression

    ratios = isotonic_regression(table[:, 1] - table[:, 0], weights=shares, increasing=is_rising).x
    table[:, 1] = table[:, 0] + ratios


def _log_likelihood_ratios(grid: Grid, table: Floats, positions: Floats) -> Floats:
    """(rows, features, classes): log likelihood ratios, and zero for what is unknown."""
    features = len(grid.bins)
    classes = table.shape[1]
    offsets = np.concatenate([[0], grid.bins.arities.cumsum()]) * classes
    log_likelihood_ratios = expand(positions, np.arange(features + 1) * classes, table.ravel(), offsets)
    return log_likelihood_ratios.reshape(len(positions), features, classes)


def _redundancy(log_likelihood_ratios: Floats, class_rows: list[Flags]) -> Floats:
    """(features, features): |r|^1.5, for the within-class correlation r of two features' log ratios."""
    log_likelihood_ratios -= log_likelihood_ratios.mean(axis=2, keepdims=True)
    for rows in class_rows:
        log_likelihood_ratios[rows] -= log_likelihood_ratios[rows].sum(axis=0) / max(1, rows.sum())
    products = np.tensordot(log_likelihood_ratios, log_likelihood_ratios, axes=([0, 2], [0, 2]))
    norms = np.sqrt(products.diagonal()) + 1e-9
    redundancy: Floats = np.abs(products / np.outer(norms, norms)) ** 1.5
    return redundancy
