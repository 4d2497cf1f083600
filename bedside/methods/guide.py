"""What guided paths and rules share: a model's risks for past patients, and round cuts to group them by.

The conditions are chosen from those risks, which are far steadier than the outcomes of a few patients. Each
group's risk then comes from what happened to its members.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, nest, unnest
from bedside.methods.additive.method import Additive, AdditivePredictor
from bedside.methods.prepare.bins import Bins, shortest_between
from bedside.methods.prepare.repeats import independent_rows
from bedside.methods.prepare.row_keys import Purpose
from bedside.methods.prepare.sampling import random_rows, take_rows
from bedside.methods.prepare.screen import screen_variables, screening_notes

MIN_MEMBERS = 20
# Of a larger cohort, the model's risks are worked out for a random sample of this many rows.
MAX_RATED = 16_000
MAX_VARIABLES = 100
# In a group's risk, the guide's mean risk for its members counts as this many more patients.
PATH_GUIDE_WEIGHT = 20
RULE_GUIDE_WEIGHT = 50
# A number is cut at the roundest value between each two of these quantiles.
_QUANTILES = (0.004, 0.015, 0.04, 0.1, 0.2, 0.31, 0.44, 0.56, 0.69, 0.8, 0.9, 0.96, 0.985, 0.996)


class Guide(NamedTuple):
    """An additive model of some of a cohort's variables."""

    # The cohort's column of each of the model's variables.
    columns: Ints
    model: AdditivePredictor

    @staticmethod
    def learn(cohort: Cohort, effect: float, max_variables: int) -> Arrays:
        """The arrays of a guide. `effect` is the cohort's design effect."""
        rows = _independent_positions(cohort, effect)
        sample = take_rows(cohort, rows)
        columns = screen_variables(sample, min(max_variables, MAX_VARIABLES))
        learnt = {"columns": columns, **nest("model", Additive().learn(_with_columns(sample, columns)))}
        return learnt if sample is cohort else {**learnt, "rows": rows}

    @classmethod
    def restore(cls, cohort: Cohort, learnt: Arrays) -> "Guide":
        columns = learnt["columns"]
        sample = cohort.take(learnt["rows"]) if "rows" in learnt else cohort
        return cls(columns, Additive().restore(_with_columns(sample, columns), unnest("model", learnt)))

    @property
    def used_columns(self) -> Ints:
        return self.columns[self.model.used_columns]

    def probabilities(self, patients: Floats) -> Floats:
        return self.model.probabilities(patients.take(self.columns, axis=1))


def _with_columns(cohort: Cohort, columns: Ints) -> Cohort:
    variables = cohort.schema.variables
    if len(columns) == len(variables):
        return cohort
    return cohort.select([variables[column].name for column in columns.tolist()])


def rated_rows(cohort: Cohort, effect: float) -> Ints:
    """The positions of the rows in which a guided search runs: independent ones, and at most MAX_RATED."""
    rows = _independent_positions(cohort, effect)
    return rows[random_rows(take_rows(cohort, rows), MAX_RATED, Purpose.SUBSAMPLE)]


def _independent_positions(cohort: Cohort, effect: float) -> Ints:
    return independent_rows(replace(cohort, positions=np.arange(len(cohort))), effect).positions


def min_members(rows: int) -> int:
    """The size of the smallest group: MIN_MEMBERS, or a fifth of a small cohort."""
    return int(np.clip(-(-rows // 5), 5, MIN_MEMBERS))


def guided_rates(counts: Floats, expected: Floats, weight: int) -> Floats:
    """Groups' class probabilities: the m-estimate of their counts, with the guide's mean as the prior."""
    rates: Floats = (counts + weight * expected) / (counts.sum(axis=-1, keepdims=True) + weight)
    return rates


def guided_screening_notes(cohort: Cohort, max_variables: int) -> tuple[str, ...]:
    return screening_notes(cohort, min(max_variables, MAX_VARIABLES))


_NOTE = (
    "An additive model guided the choice of conditions. A group's risk is its own rate, with that model's "
    "mean risk for its members counted as {} more patients."
)
PATH_GUIDE_NOTE = _NOTE.format(PATH_GUIDE_WEIGHT)
RULE_GUIDE_NOTE = _NOTE.format(RULE_GUIDE_WEIGHT)


def round_bins(cohort: Cohort, columns: Ints) -> Bins:
    """The bins of these columns, with each number cut at round values near its deciles and in its tails."""
    return Bins.of(cohort.schema, {column: _round_cuts(cohort, column) for column in columns.tolist()})


def _round_cuts(cohort: Cohort, column: int) -> Floats:
    """A number's round thresholds. Each has five rows or more on both sides, so none reveals an extreme."""
    cells = cohort.values[:, column]
    known = np.sort(cells[~np.isnan(cells)])
    if cohort.schema.variables[column].levels or not len(known):
        return np.empty(0)
    cuts = np.unique(known)[:-1]
    if len(cuts) >= len(_QUANTILES):
        edges = np.quantile(known, _QUANTILES, method="nearest").tolist()
        cuts = np.unique([shortest_between(low, high) for low, high in pairwise(edges)])
        if not (known % 1).any():
            cuts = np.floor(cuts)
    below = np.searchsorted(known, cuts, side="right")
    is_new = np.diff(below, prepend=0) > 0
    return cuts[is_new & (np.minimum(below, len(known) - below) >= 5)]
