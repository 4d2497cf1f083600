"""The `additive` method."""

from math import sqrt
from typing import Literal

import numpy as np
from pydantic import Field

from models.additive.factors import Factors
from models.additive.pairs import Pairs
from models.additive.regression import Regression, regress
from models.additive.terms import Terms
from models.arrays import Arrays, Floats, nest, unnest
from models.cohort import Cohort
from models.method import Explanation, Method, Predictor
from models.odds import damping, normal_interval, softmax
from models.prepare.grid import Grid
from models.prepare.sample import reweighted, thinned
from models.prepare.screen import screen, screening_notes
from models.threads import use_one_thread

KNOTS = 33
MOST_VARIABLES = 200
# Rows times terms. More rows than this allows would lower the log loss by less than 0.001.
MOST_CELLS = 16_000_000
MOST_ROWS = 100_000
_BATCH = 1024


class Additive(Method):
    """Logistic regression with a smooth curve for each number. It sets its own penalties."""

    name: Literal["additive"] = "additive"
    pairs: int = Field(default=48, ge=0, le=200)
    """The most terms for interactions of two variables. Only those that the cohort clearly shows count."""

    def learn(self, cohort: Cohort) -> Arrays:
        use_one_thread()
        sample = thinned(cohort, MOST_ROWS)
        grid = Grid.of(sample, screen(sample, MOST_VARIABLES), KNOTS)
        terms = Terms.of(grid, sample)
        if len(sample) * len(terms) > MOST_CELLS:
            sample = thinned(sample, MOST_CELLS // len(terms))
            grid = Grid.of(sample, grid.bins.columns, KNOTS)
            terms = Terms.of(grid, sample)
        positions = grid.positions(sample.values)
        design = terms.at(positions)
        factors = Factors.of(terms, design, positions)
        factors.fill(design, positions)
        pairs, regression = self._regress(sample, terms, positions, design)
        return {
            **nest("grid", grid.arrays()),
            **nest("terms", terms.arrays()),
            **nest("factors", factors.arrays()),
            **nest("pairs", pairs.arrays()),
            **nest("regression", regression._asdict()),
            "sample_rates": sample.base_rates,
        }

    def restore(self, cohort: Cohort, learnt: Arrays) -> "AdditivePredictor":
        return AdditivePredictor(cohort, learnt)

    def _regress(
        self, sample: Cohort, terms: Terms, positions: Floats, filled: Floats
    ) -> tuple[Pairs, Regression]:
        """Fit with no pairs, look for pairs in the errors, and fit again if there are any."""
        targets = sample.outcomes, sample.base_rates, sample.schema.outcome.event_index
        regression = regress(terms, np.column_stack([filled, np.ones(len(sample))]), *targets)
        fitted = softmax(filled @ regression.coefficients[:, :-1].T + regression.coefficients[:, -1]).T
        errors = (sample.outcomes == np.arange(len(fitted))[:, None]) - fitted
        # With two classes, one's errors mirror the other's.
        free = slice(1 if len(fitted) == 2 else 0, None)
        pairs = Pairs.of(terms, filled, errors[free], (fitted * (1 - fitted))[free], self.pairs)
        if len(pairs):
            regression = regress(terms, _design(filled, pairs, positions), *targets)
        return pairs, regression


def _design(filled: Floats, pairs: Pairs, positions: Floats) -> Floats:
    return np.column_stack([filled, pairs.at(filled, positions), np.ones(len(filled))])


class AdditivePredictor(Predictor):
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        super().__init__(cohort)
        self.notes = screening_notes(cohort, MOST_VARIABLES)
        self._grid = Grid.restore(cohort.schema, unnest("grid", learnt))
        self._terms = Terms(**unnest("terms", learnt))
        self._factors = Factors(self._terms, **unnest("factors", learnt))
        self._pairs = Pairs(self._terms, **unnest("pairs", learnt))
        regression = Regression(**unnest("regression", learnt))
        self._root, self._intercepts = regression.root, regression.coefficients[:, -1]
        self._of_terms = regression.coefficients[:, : len(self._terms)].copy()
        self._of_pairs = regression.coefficients[:, len(self._terms) : -1]
        self._sample_rates = learnt["sample_rates"]
        self._event = cohort.schema.outcome.event_index
        # Summing out everything only nears the base rate. The error is removed in step with the variance.
        _, _, variance = self._parts(np.full((1, len(self._grid.bins)), np.nan))
        error = np.log(self._sample_rates) - self._intercepts * damping(variance)
        self._all_unknown, self._error = max(float(variance[0]), 1e-300), error

    def probabilities(self, patients: Floats) -> Floats:
        probabilities = np.empty((len(patients), len(self._sample_rates)))
        for start in range(0, len(patients), _BATCH):
            positions = self._grid.positions(patients[start : start + _BATCH])
            probabilities[start : start + _BATCH] = self._probabilities(*self._parts(positions)[1:])
        return probabilities

    def explain(self, patient: Floats) -> Explanation:
        probabilities, deviation, contributions = self.estimate(patient)
        interval = normal_interval(float(probabilities[self._event]), deviation)
        used = [self.cohort.schema.columns[name] for name in contributions]
        return Explanation(probabilities, interval, used, {"contributions": contributions})

    def estimate(self, patient: Floats) -> tuple[Floats, float, dict[str, float]]:
        """The probabilities, the standard deviation of the event's log odds, and the contributions."""
        positions = self._grid.positions(patient[None])
        filled, parts, variances = self._parts(positions)
        probabilities, scale = self._probabilities(parts, variances)[0], float(damping(variances)[0])

        spread = np.einsum("ij,j->i", self._root, _design(filled, self._pairs, positions)[0])
        deviation = scale * sqrt((spread**2).sum())

        # The event against the other classes, each weighed by how likely it is for this patient.
        contrast = -probabilities / (1 - probabilities[self._event])
        contrast[self._event] = 1
        pushes = (scale * (parts[0] * contrast).sum(axis=1)).tolist()
        known = sorted(
            np.flatnonzero(~np.isnan(positions[0])).tolist(), key=lambda feature: -abs(pushes[feature])
        )
        return (
            probabilities,
            deviation,
            {self._grid.bins.names[feature]: pushes[feature] for feature in known},
        )

    def _parts(self, positions: Floats) -> tuple[Floats, Floats, Floats]:
        """The filled terms, each feature's part in each class's score, and the variance of the unknown."""
        filled = self._terms.at(positions)
        parts, variances = self._factors.sum_out(filled, positions, self._of_terms)
        self._factors.fill(filled, positions)
        if len(self._pairs):
            self._pairs.add_to(parts, variances, filled, positions, self._of_pairs)
        # From the classes' scores to the log odds of one class against another.
        return filled, parts, variances * (2 / (len(self._sample_rates) - 1))

    def _probabilities(self, parts: Floats, variances: Floats) -> Floats:
        variances = variances[:, None]
        scores = (parts.sum(axis=1) + self._intercepts) * damping(variances)
        scores += variances / self._all_unknown * self._error
        return reweighted(softmax(scores), self._sample_rates, self.cohort)
