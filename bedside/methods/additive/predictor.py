"""A fitted additive model."""

from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, unnest
from bedside.kernels.additive import sum_features
from bedside.methods.additive.factors import Factors
from bedside.methods.additive.pairs import Pairs
from bedside.methods.additive.regression import Regression
from bedside.methods.additive.terms import Terms
from bedside.methods.contributions import Contributions, ModelOutput, contrast
from bedside.methods.method import Explanation, Predictor
from bedside.methods.prepare.grid import Grid
from bedside.methods.prepare.sampling import correct_for_subsampling
from bedside.methods.probability import damping, normal_interval, softmax

_BATCH = 256
# One very large contribution, as from a rare finding, already has a large variance in the regression.
_LARGEST_SQUARE = 2.0
# Log odds that vary less than this across the cohort are taken for noise, which hides no shapes.
_FAINT_VARIANCE = 0.25


class Allowances(NamedTuple):
    """The multiples that make up the variance of the log odds. They are stored, so a model keeps its own."""

    # Of the regression's variance.
    regression: float
    # Of the variance of the model's quickest waves, for those too quick for it.
    waves: float
    # For shapes and interactions that few rows cannot reveal, and so over the rows: of the squared
    # contributions, and of 1 in a cohort with a clear signal.
    squares: float
    signal: float


# Set on made-up cohorts with known risks.
ALLOWANCES = Allowances(regression=0.65, waves=0.78, squares=0.0, signal=140.0)
_FIRST_RELEASE = Allowances(regression=1.0, waves=1.5, squares=30.0, signal=0.0)


class AdditivePredictor(Predictor):
    finds_similar = True

    def __init__(self, cohort: Cohort, learnt: Arrays, notes: tuple[str, ...]) -> None:
        super().__init__(cohort)
        self.notes = notes
        self._grid = Grid.restore(cohort.schema, unnest("grid", learnt))
        self._terms = Terms(**unnest("terms", learnt))
        self._factors = Factors(self._terms, **unnest("factors", learnt))
        self._pairs = Pairs(self._terms, **unnest("pairs", learnt))
        regression = Regression(**unnest("regression", learnt))
        self._roots = regression.root.reshape(-1, *regression.root.shape[-2:])
        self._intercepts = regression.coefficients[:, -1]
        self._of_terms = regression.coefficients[:, : len(self._terms)].copy()
        self._of_pairs = regression.coefficients[:, len(self._terms) : -1].copy()
        self._quick_variances = self._factors.variances * self._terms.is_quick_wave
        self._sample_rates = learnt["sample_rates"]
        self._allowances = Allowances._make(map(float, learnt.get("allowances", _FIRST_RELEASE)))
        # Summing out everything only nears the base rate. The error is removed in step with the variance.
        _, _, variance = self._parts(np.full((1, len(self._grid.bins)), np.nan))
        error = np.log(self._sample_rates) - self._intercepts * damping(variance)
        self._all_unknown = max(float(variance[0]), 1e-300)
        self._error = error

    @property
    def used_columns(self) -> Ints:
        return self._grid.bins.columns

    def probabilities(self, patients: Floats) -> Floats:
        probabilities = np.empty((len(patients), len(self._sample_rates)))
        for start in range(0, len(patients), _BATCH):
            positions = self._grid.positions(patients[start : start + _BATCH])
            probabilities[start : start + _BATCH] = self._probabilities(*self._parts(positions)[1:])
        return probabilities

    def turning_points(self, column: int) -> Floats:
        return self._grid.knots_in(column)

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        event = self.event_or_default(event)
        probabilities, standard_error, (columns, log_odds_ratios) = self.estimate(patient, event)
        parts = Contributions.balanced(
            columns, log_odds_ratios, self.importances[columns], probabilities, self.base_rates
        )
        interval = normal_interval(float(probabilities[event]), standard_error)
        return Explanation(probabilities, interval, columns.tolist(), {}, contributions=parts)

    def estimate(self, patient: Floats, event: int) -> ModelOutput:
        positions = self._grid.positions(patient[None])
        design, parts, variances = self._parts(positions)
        probabilities = self._probabilities(parts, variances)[0]
        scale = float(damping(variances)[0])
        weights = contrast(probabilities, self.base_rates, event)
        is_known = ~np.isnan(positions[0])
        log_odds_ratios = scale * parts[0, is_known]

        self._factors.fill(design, positions)
        spread = np.einsum(
            "ij,j->i", self._roots[event % len(self._roots)], self._pairs.design(design, positions)[0]
        )
        slopes = np.einsum("c,ct->t", weights, self._of_terms)
        waves = (slopes**2 * self._quick_variances)[is_known[self._terms.features]].sum()
        squares = np.minimum((log_odds_ratios * weights).sum(axis=1) ** 2, _LARGEST_SQUARE).sum()
        # What is unknown is summed out, and its shapes with it.
        signal = max(self._all_unknown - float(variances[0]), 0) ** 2
        allowed = self._allowances
        unseen = allowed.squares * squares + allowed.signal * signal / (signal + _FAINT_VARIANCE**2)
        seen = allowed.regression * (spread**2).sum() + allowed.waves * waves
        standard_error = sqrt(scale**2 * seen + unseen / len(self.cohort))
        return ModelOutput(
            probabilities, standard_error, Contributions(self._grid.bins.columns[is_known], log_odds_ratios)
        )

    @cached_property
    def importances(self) -> Floats:
        """For each of the cohort's columns, the variance of its part in the scores."""
        features = self._terms.features
        count = len(self._grid.bins)
        shared = np.zeros((count, len(self._of_terms), self._factors.loadings.shape[1]))
        np.add.at(shared, features, self._of_terms.T[:, :, None] * self._factors.loadings[:, None])
        own = np.bincount(features, self._factors.residuals * (self._of_terms**2).sum(axis=0), count)
        importances = np.zeros(len(self.cohort.schema.variables))
        importances[self._grid.bins.columns] = own + (shared**2).sum(axis=(1, 2))
        return importances

    def _parts(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """The terms, each feature's part in each class's score, and the variance of the unknown."""
        design = self._terms.at(positions)
        parts, variances = self._factors.sum_out(design, positions, self._of_terms)
        if len(self._pairs):
            self._pairs.add_to(parts, variances, design, positions, self._of_pairs)
        # From the classes' scores to the log odds of one class against another.
        return design, parts, variances * (2 / (len(self._sample_rates) - 1))

    def _probabilities(self, parts: Floats, variances: Floats) -> Floats:
        variances = variances[:, None]
        scores = (sum_features(parts) + self._intercepts) * damping(variances)
        scores += variances / self._all_unknown * self._error
        return correct_for_subsampling(softmax(scores), self._sample_rates, self.cohort)
