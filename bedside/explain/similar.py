"""Choosing the past patients who are most like this one.

A group is up to three of the patient's own findings, picked so that the model's risks for its members lie
nearest to the patient's. Their outcomes play no part, so what happened to them is a real check on the model.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from math import inf
from typing import NamedTuple

import numpy as np

from bedside.data import Cohort, Condition, Floats, Ints, States
from bedside.kernels.similar import nearest_groups
from bedside.methods import Bins, screen_variables, shortest_between

# The search is greedy, so it is run from this many different first findings.
STARTS = 3
MIN_MEMBERS = 20
# Groups use the findings that moved this risk most, so that they agree with its explanation.
MAX_FINDINGS = 5
_MAX_VARIABLES = 100
# A number is cut at the roundest value between each two of these quantiles.
_QUANTILES = (0.004, 0.015, 0.04, 0.1, 0.2, 0.31, 0.44, 0.56, 0.69, 0.8, 0.9, 0.96, 0.985, 0.996)


class _Index(NamedTuple):
    """The arguments of `nearest_groups` that are the same for every patient. Rows are in order of risk."""

    risks: Floats
    states: States
    by_feature: States
    by_state: Ints
    starts: Ints
    ordered: Ints
    # For each state: its rows, and the sums of their risks and squared risks.
    tallies: Floats


class SimilarPatients:
    """Some of a cohort's rows, indexed by their predicted risks of one class."""

    def __init__(self, cohort: Cohort, rows: Ints, risks: Floats, columns: Ints) -> None:
        """`risks` are those of `rows`, and conditions are drawn from `columns`."""
        order = np.argsort(risks, kind="stable")
        sample = cohort.take(rows[order])
        risks = risks[order]
        self._min_members = int(np.clip(len(rows) // 5, 5, MIN_MEMBERS))
        self._bins = bins = Bins.of(
            cohort.schema,
            {column: _cuts(sample, column) for column in _best_columns(sample, columns).tolist()},
        )
        states = bins.states(sample.values)
        states = np.where(states < 0, bins.arities, states).astype(np.int16)
        starts = np.cumsum([0, *(bins.arities + 1)])
        cells = (states + starts[:-1]).ravel()
        repeated = risks.repeat(len(bins))
        tallies = np.column_stack([np.bincount(cells, repeated**power, starts[-1]) for power in range(3)])
        self._features = {name: feature for feature, name in enumerate(bins.names)}
        self._index = _Index(
            risks,
            states,
            states.T.copy(),
            np.argsort(states.T.copy(), kind="stable"),
            starts,
            np.where(bins.is_number, np.diff(bins.starts) + 1, 0),
            tallies.astype(np.float64),
        )

    def __call__(self, patient: Floats, risk: float, findings: Iterable[str]) -> Iterator[list[Condition]]:
        """Each group's conditions, the nearest group first.

        `findings` names the patient's known variables, those that moved the risk most coming first.
        """
        states = self._bins.states(patient[None])[0]
        indexed = (self._features[name] for name in findings if name in self._features)
        candidates = np.fromiter(islice(indexed, MAX_FINDINGS), np.int64)
        groups, costs = nearest_groups(states, candidates, risk, STARTS, self._min_members, *self._index)
        condition = self._bins.condition
        for cost, tests in sorted(zip(costs.tolist(), groups.tolist(), strict=True)):
            if cost < inf:
                yield [
                    condition(feature, range(low, high + 1)) for feature, low, high in tests if feature >= 0
                ]


def _best_columns(by_risk: Cohort, columns: Ints) -> Ints:
    """The columns or, of very many, those that best separate high predicted risks from low."""
    if len(columns) <= _MAX_VARIABLES:
        return columns
    halves = replace(by_risk, outcomes=(np.arange(len(by_risk)) >= len(by_risk) // 2).astype(np.int64))
    names = [by_risk.schema.variables[column].name for column in columns.tolist()]
    return columns[screen_variables(halves.select(names), _MAX_VARIABLES)]


def _cuts(cohort: Cohort, column: int) -> Floats:
    """A number's round thresholds. Each has five rows or more on both sides, so none reveals an extreme."""
    cells = cohort.values[:, column]
    known = np.sort(cells[~np.isnan(cells)])
    if cohort.schema.variables[column].levels or not len(known):
        return np.empty(0)
    cuts = np.unique(known)[:-1]
    if len(cuts) >= len(_QUANTILES):
        edges = np.quantile(known, _QUANTILES, method="nearest").tolist()
        cuts = np.unique([shortest_between(low, high) for low, high in pairwise(edges)])
    below = np.searchsorted(known, cuts, side="right")
    is_new = np.diff(below, prepend=0) > 0
    return cuts[is_new & (np.minimum(below, len(known) - below) >= 5)]
