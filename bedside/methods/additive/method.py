"""The `additive` method."""

from typing import Literal

import numpy as np
from pydantic import Field

from bedside.data import Arrays, Cohort, Floats, nest
from bedside.methods.additive.factors import Factors
from bedside.methods.additive.pairs import Pairs
from bedside.methods.additive.predictor import ALLOWANCES, AdditivePredictor
from bedside.methods.additive.regression import Regression, regress
from bedside.methods.additive.terms import Terms
from bedside.methods.method import Method
from bedside.methods.prepare.grid import Grid
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.sampling import subsample
from bedside.methods.prepare.screen import screen_variables, screening_notes
from bedside.methods.probability import softmax
from bedside.parallel import one_thread

KNOTS = 33
MAX_VARIABLES = 200
# Rows times terms, which bounds the memory. More rows would hardly move so few coefficients.
MAX_CELLS = 16_000_000
MAX_ROWS = 100_000


class Additive(Method):
    """Logistic regression with a smooth curve for each number. It sets its own penalties."""

    name: Literal["additive"] = "additive"
    pairs: int = Field(default=48, ge=0, le=200)
    """The most terms for interactions of two variables. Only those that the cohort clearly shows count."""

    @one_thread()
    def learn(self, cohort: Cohort) -> Arrays:
        sample = subsample(cohort, MAX_ROWS)
        grid = Grid.of(sample, screen_variables(sample, MAX_VARIABLES), KNOTS)
        terms = Terms.of(grid, sample)
        if len(sample) * len(terms) > MAX_CELLS:
            sample = subsample(sample, MAX_CELLS // len(terms))
            grid = Grid.of(sample, grid.bins.columns, KNOTS)
            terms = Terms.of(grid, sample)
        positions = grid.positions(sample.values)
        design = terms.at(positions)
        factors = Factors.of(terms, design, positions)
        factors.fill(design, positions)
        repeats = design_effect(sample)
        pairs, regression = self._regress(sample, terms, positions, design, 1 / repeats)
        return {
            **nest("grid", grid.arrays()),
            **nest("terms", terms.arrays()),
            **nest("factors", factors.arrays()),
            **nest("pairs", pairs.arrays()),
            **nest("regression", regression._asdict()),
            "sample_rates": sample.base_rates,
            "allowances": np.array(ALLOWANCES._replace(signal=ALLOWANCES.signal * repeats)),
        }

    def restore(self, cohort: Cohort, learnt: Arrays) -> AdditivePredictor:
        return AdditivePredictor(cohort, learnt, screening_notes(cohort, MAX_VARIABLES))

    def _regress(
        self, sample: Cohort, terms: Terms, positions: Floats, filled: Floats, worth: float
    ) -> tuple[Pairs, Regression]:
        """Fit with no pairs, look for pairs in the errors, and fit again if there are any."""
        targets = sample.outcomes, sample.base_rates, sample.schema.outcome.event_index, worth
        regression = regress(terms, np.column_stack([filled, np.ones(len(sample))]), *targets)
        fitted = softmax(filled @ regression.coefficients[:, :-1].T + regression.coefficients[:, -1]).T
        errors = worth * ((sample.outcomes == np.arange(len(fitted))[:, None]) - fitted)
        noise = worth * fitted * (1 - fitted)
        # With two classes, one's errors mirror the other's.
        free = slice(1 if len(fitted) == 2 else 0, None)
        pairs = Pairs.of(terms, filled, positions, errors[free], noise[free], self.pairs)
        if len(pairs):
            regression = regress(terms, pairs.design(filled, positions), *targets)
        return pairs, regression
