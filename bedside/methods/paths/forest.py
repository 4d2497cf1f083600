"""The `path-forest` method."""

from math import sqrt
from typing import Literal

import numpy as np
from pydantic import Field

from bedside.data import Arrays, Cohort, Floats, Ints, nest, unnest
from bedside.kernels.forest import Forest, grow_forest
from bedside.methods.contributions import Contributions, ModelOutput, logarithmic_mean
from bedside.methods.method import Explanation, Method, Predictor
from bedside.methods.prepare.grid import Grid
from bedside.methods.prepare.index import cumulative_index
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.sampling import correct_for_subsampling, subsample_rows, take_rows
from bedside.methods.prepare.screen import screen_variables, screening_notes, univariate_log_bayes_factors
from bedside.methods.probability import normal_interval, softmax

KNOTS = 24
MAX_VARIABLES = 200
# A patient's cost is linear in the rows, so a larger cohort is sampled.
MAX_ROWS = 32_000
BREADTH = 2.0
STRENGTH = 3.0
# The share of the variance between paths that does not average away: a floor, and more when rows are few.
# Where no variable says anything alone, paths differ mostly by chance, and less of it stays. All three were
# set on made-up cohorts with known risks.
_SHARED_FLOOR = 0.17
_SHARED_WHEN_FEW = 5.5
_SHARED_IN_NOISE = 0.35


class PathForest(Method):
    """Grow many random paths for each patient, from that patient's own findings, and average them."""

    name: Literal["path-forest"] = "path-forest"
    paths: int = Field(default=100, ge=10, le=2000)
    """More paths give a steadier answer, and take longer."""
    seed: int = Field(default=0, ge=0, lt=2**32)
    """Chooses the rows that each path sees."""

    def learn(self, cohort: Cohort) -> Arrays:
        rows = subsample_rows(cohort, MAX_ROWS)
        sample = take_rows(cohort, rows)
        columns = screen_variables(sample, MAX_VARIABLES)
        words = (-(-sample.class_counts // 64)).sum()
        halves = np.random.default_rng(self.seed).integers(
            2**64, size=(2, self.paths, words), dtype=np.uint64
        )
        repeats = design_effect(sample)
        shared = _SHARED_FLOOR + _SHARED_WHEN_FEW / sqrt(len(cohort) / repeats)
        return {
            "rows": rows,
            "repeats": np.array([repeats]),
            "shared": np.array(
                [shared if (univariate_log_bayes_factors(sample) > 0).any() else _SHARED_IN_NOISE * shared]
            ),
            # Each path sees three rows in four.
            "samples": halves[0] | halves[1],
            **nest("grid", Grid.of(sample, columns, KNOTS).arrays()),
        }

    def restore(self, cohort: Cohort, learnt: Arrays) -> "ForestPredictor":
        return ForestPredictor(cohort, learnt)


class ForestPredictor(Predictor):
    finds_similar = True

    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        super().__init__(cohort)
        self.notes = screening_notes(cohort, MAX_VARIABLES)
        self._grid = Grid.restore(cohort.schema, unnest("grid", learnt))
        sample = take_rows(cohort, learnt["rows"])
        # The defaults are what a model of the first release was fitted with.
        self._repeats = float(learnt.get("repeats", [1])[0])
        self._shared = float(learnt.get("shared", [0.12 + 3 / sqrt(len(cohort))])[0])
        index = cumulative_index(self._grid.bins, sample)
        counts = np.arange(len(sample) + 1.0)
        self._forest = Forest(
            index.tests,
            index.starts,
            index.known,
            index.bounds,
            self._grid.bins.is_number,
            learnt["samples"] & np.bitwise_or.reduce(index.classes),
            sample.base_rates,
            counts * np.log(counts.clip(1)),
            BREADTH,
            STRENGTH * self._repeats,
        )

    @property
    def used_columns(self) -> Ints:
        return self._grid.bins.columns

    def probabilities(self, patients: Floats) -> Floats:
        return self._probabilities(grow_forest(self._forest, self._grid.positions(patients))[0][:, 0])

    def turning_points(self, column: int) -> Floats:
        return self._grid.knots_in(column)

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        event = self.event_or_default(event)
        probabilities, deviation, (columns, lifts) = self.estimate(patient, event)
        parts = Contributions.balanced(
            columns, lifts, np.abs(lifts).sum(axis=1), probabilities, self.base_rates
        )
        interval = normal_interval(float(probabilities[event]), deviation)
        return Explanation(probabilities, interval, columns.tolist(), {}, contributions=parts)

    def estimate(self, patient: Floats, event: int) -> ModelOutput:
        positions = self._grid.positions(patient[None])
        sums, changes = grow_forest(self._forest, positions)
        means, squares = sums[0]
        risk = min(max(float(means[event] / means.sum()), 1e-9), 1 - 1e-9)
        noise = risk * (1 - risk)
        rows = len(self.cohort) / self._repeats
        variance = self._shared * max(squares[event] - means[event] ** 2, 0) + noise / rows
        is_known = ~np.isnan(positions[0])
        lifts = changes[is_known] / logarithmic_mean(means, self._forest.base_rates)
        parts = Contributions(self._grid.bins.columns[is_known], lifts)
        return ModelOutput(self._probabilities(means), sqrt(variance) / noise, parts)

    def _probabilities(self, means: Floats) -> Floats:
        return softmax(np.log(correct_for_subsampling(means, self._forest.base_rates, self.cohort)))
