"""What a cross-validation asks for, and the trials that it comes to on one cohort."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from pydantic import Field

from bedside.arrays import Ints
from bedside.cohort import Cohort
from bedside.errors import BadInput, TooLarge
from bedside.evaluation.folds import grouped_folds, stratified_folds, stratified_order
from bedside.evaluation.subgroups import choose_subgroups
from bedside.messages import suggestion
from bedside.methods.catalogue import DEFAULT_METHOD, AnyMethod
from bedside.schema import Schema
from bedside.value import Value

FIRST_CURVE_SIZE = 64
MOST_TRIALS = 5_000
# Rows × classes × methods × repeats: the probabilities that a summary holds in memory.
MOST_PROBABILITIES = 100_000_000


class Design(Value):
    """A cross-validation of one or more methods on the same folds."""

    methods: tuple[AnyMethod, ...] = Field(default=(DEFAULT_METHOD,), min_length=1, max_length=24)
    folds: int = Field(default=10, ge=2, le=100)
    repeats: int = Field(default=1, ge=1, le=20)
    """Each repeat deals the folds again, with the next seed."""
    seed: int = Field(default=0, ge=0, le=2**32 - 1)
    group: str | None = Field(default=None, max_length=1_000)
    """A column, such as a patient's number or a site, whose rows stay in one fold. It does not predict."""
    learning_curve: bool = False
    """Also fit on 64, 128, … rows, and score each fit on one held-out third."""
    subgroups: tuple[str, ...] | None = Field(default=None, max_length=20)
    """Variables to report by. By default age, sex, race and site, where the cohort has them."""
    max_rows: int | None = Field(default=None, ge=20, le=100_000_000)
    """Use a stratified sample of a cohort that has more rows than this."""


PUBLISHING_CHECK = {"folds": 5, "max_rows": 20_000}


class Split(NamedTuple):
    training: Ints
    held_out: Ints


class Plan:
    """Follows from the cohort and the design alone, so that every process arrives at the same one.

    Each method meets the same splits: the folds of each repeat, then the points of the learning curve.
    """

    def __init__(self, cohort: Cohort, design: Design) -> None:
        self.design = design
        if design.max_rows is not None and design.max_rows < len(cohort):
            cohort = cohort.take(np.sort(stratified_order(cohort.outcomes, design.seed)[: design.max_rows]))
        self.cohort = cohort
        self.groups = None if design.group is None else _groups(cohort, design.group)
        self.subgroup_columns = choose_subgroups(cohort.schema, design.subgroups)
        self.fold_count = design.folds * design.repeats
        self._dealt: dict[int, Ints] = {}

    @property
    def split_count(self) -> int:
        return self.fold_count + len(self.curve_sizes)

    @cached_property
    def predictors(self) -> Cohort:
        """The cohort as the methods see it: without the grouping variable."""
        schema = self.cohort.schema
        if self.design.group not in schema.columns:
            return self.cohort
        kept = [column for name, column in schema.columns.items() if name != self.design.group]
        narrowed = Schema(outcome=schema.outcome, variables=tuple(schema.variables[c] for c in kept))
        return replace(self.cohort, schema=narrowed, values=self.cohort.values.T[kept].T)

    @cached_property
    def curve_sizes(self) -> list[int]:
        if not self.design.learning_curve:
            return []
        most = len(self._curve_split.training)
        return [size for power in range(32) if (size := FIRST_CURVE_SIZE << power) < most] + [most]

    def folds(self, repeat: int) -> Ints:
        if repeat not in self._dealt:
            self._dealt[repeat] = self._deal(self.design.folds, (self.design.seed + repeat) % 2**32)
        return self._dealt[repeat]

    def split(self, number: int) -> Split:
        if number < self.fold_count:
            repeat, fold = divmod(number, self.design.folds)
            return _hold_out(self.folds(repeat), fold)
        training, held_out = self._curve_split
        return Split(np.sort(training[: self.curve_sizes[number - self.fold_count]]), held_out)

    @cached_property
    def _curve_split(self) -> Split:
        """Two thirds to learn from, in the order in which the nested samples take them."""
        parts = 3 if self.groups is None else min(3, int(self.groups.max()) + 1)
        training, held_out = _hold_out(self._deal(parts, self.design.seed), 0)
        return Split(training[stratified_order(self.cohort.outcomes[training], self.design.seed)], held_out)

    def _deal(self, count: int, seed: int) -> Ints:
        if self.groups is None:
            return stratified_folds(self.cohort.outcomes, count, seed)
        return grouped_folds(self.cohort.outcomes, self.groups, count, seed)


def _hold_out(folds: Ints, fold: int) -> Split:
    return Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))


def _groups(cohort: Cohort, name: str) -> Ints:
    """Number the groups from 0. A row that is blank in the column is a group of its own."""
    if name in cohort.groups:
        cells = cohort.groups[name].astype(np.float64)
    elif name in cohort.schema.columns:
        cells = cohort.values[:, cohort.schema.columns[name]]
    elif name in cohort.schema.ignored:
        raise BadInput(f"{name!r} does not divide the rows into groups. Choose a column that does.", "group")
    else:
        remedy = suggestion(name, [*cohort.groups, *cohort.schema.columns])
        raise BadInput(f"The cohort has no column {name!r} to group the folds by. {remedy}", "group")
    return np.unique(cells, return_inverse=True, equal_nan=False)[1]


def count_trials(cohort: Cohort, design: Design) -> int:
    """How many fits the design needs. Raises BadInput if this cohort cannot bear it."""
    plan = Plan(cohort, design)
    probabilities = len(plan.cohort) * len(cohort.class_counts) * len(design.methods) * design.repeats
    if plan.fold_count * len(design.methods) > MOST_TRIALS or probabilities > MOST_PROBABILITIES:
        raise TooLarge(
            f"An evaluation may need up to {MOST_TRIALS:,} fits and {MOST_PROBABILITIES:,} probabilities. "
            "Ask for fewer methods, folds, repeats or rows.",
            "repeats",
        )
    if plan.groups is None:
        _check_classes(plan.cohort, design.folds)
    else:
        _check_groups(plan, int(plan.groups.max()) + 1)
    if design.learning_curve and (len(plan.cohort) <= FIRST_CURVE_SIZE or len(plan.curve_sizes) < 2):
        raise BadInput(
            f"A learning curve needs more than {FIRST_CURVE_SIZE} rows left once a third is held out, "
            f"and the cohort has {len(plan.cohort)} in all.",
            "learning_curve",
        )
    return len(design.methods) * plan.split_count


def _check_classes(cohort: Cohort, folds: int) -> None:
    second, largest = np.sort(cohort.class_counts)[-2:].tolist()
    if second < 2:
        raise BadInput("Cross-validation needs two classes that each have at least two patients.", "cohort")
    if folds > largest:
        raise BadInput(
            f"{folds} folds are too many: the largest class has {largest} patients. Use {largest} or fewer.",
            "folds",
        )


def _check_groups(plan: Plan, groups: int) -> None:
    name, folds = plan.design.group, plan.design.folds
    if groups < folds:
        remedy = f"Use {groups} folds or fewer." if groups > 1 else "Choose another column."
        raise BadInput(f"{folds} folds need {folds} groups, and {name!r} has {groups}. {remedy}", "folds")
    if [variable.name for variable in plan.cohort.schema.variables] == [name]:
        raise BadInput(f"{name!r} is the only variable, so it cannot also group the folds.", "group")
    for number in range(plan.split_count):
        if np.ptp(plan.cohort.outcomes[plan.split(number).training]) == 0:
            raise BadInput(
                f"Holding out a group of {name!r} leaves one class to learn from. Choose another column.",
                "group",
            )
