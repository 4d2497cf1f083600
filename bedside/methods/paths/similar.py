"""Choosing the past patients who are most like this one, for any answer and for the guided `path`.

A group is a few of the patient's own findings, picked so that a model's risks for its members lie nearest to
the patient's. Their outcomes play no direct part, so what happened to them is a check on the model.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf

import numpy as np

from bedside.data import Cohort, Condition, Floats, Ints
from bedside.kernels.similar import Index, nearest_groups
from bedside.methods.guide import MAX_VARIABLES, min_members, round_bins
from bedside.methods.prepare.bins import Bins
from bedside.methods.prepare.screen import screen_variables

# Of a group that is shown beside another method's risk.
MAX_CONDITIONS = 3
# Groups use the findings that moved this risk most, so that they agree with its explanation.
MAX_FINDINGS = 5


def index_by_risk(bins: Bins, values: Floats, risks: Floats, order: Ints) -> Index:
    """The rows with these values and (rows, classes) risks, indexed for the search. `order` is by risk."""
    risks = risks[order]
    states = bins.states(values)[order]
    states = np.where(states < 0, bins.arities, states).astype(np.int16)
    starts = np.cumsum([0, *(bins.arities + 1)])
    moments = np.column_stack([np.ones(len(risks)), (risks**2).sum(axis=1), risks])
    cells = (states + starts[:-1]).ravel()
    tallies = np.column_stack([np.bincount(cells, own.repeat(len(bins)), starts[-1]) for own in moments.T])
    by_feature = states.T.copy()
    return Index(
        moments,
        states,
        by_feature,
        np.argsort(by_feature, kind="stable"),
        starts,
        np.where(bins.is_number, np.diff(bins.starts) + 1, 0),
        tallies.astype(np.float64),
        min_members(len(risks)),
    )


def group_conditions(bins: Bins, tests: Sequence[Sequence[int]]) -> list[Condition]:
    """The conditions of one of the groups that `nearest_groups` gives."""
    return [bins.condition(feature, range(low, high + 1)) for feature, low, high in tests if feature >= 0]


class SimilarPatients:
    """Some of a cohort's rows, indexed by their predicted risks of one class."""

    def __init__(self, cohort: Cohort, rows: Ints, risks: Floats, columns: Ints) -> None:
        """`risks` are those of `rows`, and conditions are drawn from `columns`."""
        sample = cohort.take(rows)
        order = np.argsort(risks, kind="stable")
        self._bins = round_bins(sample, _best_columns(sample, order, columns))
        self._features = {name: feature for feature, name in enumerate(self._bins.names)}
        self._index = index_by_risk(self._bins, sample.values, risks[:, None], order)

    def __call__(self, patient: Floats, risk: float, findings: Iterable[str]) -> Iterator[list[Condition]]:
        """Each group's conditions, the nearest group first.

        `findings` names the patient's known variables, those that moved the risk most coming first.
        """
        states = self._bins.states(patient[None])[0]
        indexed = (self._features[name] for name in findings if name in self._features)
        candidates = np.fromiter(islice(indexed, MAX_FINDINGS), np.int64)
        groups, costs = nearest_groups(self._index, states, candidates, np.array([risk]), MAX_CONDITIONS)
        for cost, tests in sorted(zip(costs.tolist(), groups.tolist(), strict=True)):
            if cost < inf:
                yield group_conditions(self._bins, tests)


def _best_columns(cohort: Cohort, order: Ints, columns: Ints) -> Ints:
    """The columns or, of very many, those that best separate the two halves of this order of the rows."""
    if len(columns) <= MAX_VARIABLES:
        return columns
    halves = replace(cohort, outcomes=(np.argsort(order) >= len(cohort) // 2).astype(np.int64))
    names = [cohort.schema.variables[column].name for column in columns.tolist()]
    return columns[screen_variables(halves.select(names), MAX_VARIABLES)]
