"""Which rows each fit learns from and is scored on, for one cohort and design."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bedside.data import (
    Cohort,
    Floats,
    Grouping,
    Ints,
    Schema,
    choose_grouping,
    level_number,
    number_text,
    patients_of,
    suggestion,
)
from bedside.errors import BadInput, TooLarge
from bedside.evaluation.design import Design
from bedside.evaluation.folds import grouped_folds, stratified_folds, stratified_order
from bedside.evaluation.measures.subgroups import choose_subgroups
from bedside.evaluation.performance import ValidationSample, check_follow_up
from bedside.methods import Method

MIN_LEARNING_CURVE_ROWS = 64
MAX_FITS = 5_000
# Rows × classes × methods × repeats: the probabilities that a summary holds in memory.
MAX_PROBABILITIES = 100_000_000
_EARLIER_SHARE = 2 / 3
_PUBLISHING_FOLDS = 5
_PUBLISHING_ROWS = 20_000


class Split(NamedTuple):
    training: Ints
    held_out: Ints


class SplitPlan:
    """Follows from the cohort and the design alone, so that every process arrives at the same one.

    Each method meets the same splits: the folds of each repeat, or the one split by date, and then the points
    of the learning curve.
    """

    def __init__(self, cohort: Cohort, design: Design) -> None:
        self.design = design
        self.given = cohort
        if design.max_rows is not None and design.max_rows < len(cohort):
            cohort = cohort.take(np.sort(stratified_order(cohort.outcomes, design.seed)[: design.max_rows]))
        self.cohort = cohort
        self.grouping = None if design.no_group else choose_grouping(cohort, design.group)
        self.fold_count = 1 if design.split_by else design.folds * design.repeats
        self._dealt: dict[int, Ints] = {}

    @property
    def split_count(self) -> int:
        return self.fold_count + len(self.curve_sizes)

    @property
    def fit_count(self) -> int:
        return len(self.design.methods) * self.split_count

    @cached_property
    def tested(self) -> ValidationSample:
        """The rows that are scored: all of them, or the later ones."""
        cohort = self.cohort
        grouping = self.grouping
        if self.design.split_by:
            rows = self.split(0).held_out
            cohort = cohort.take(rows)
            grouping = grouping and grouping.take(rows)
        subgroups = choose_subgroups(cohort.schema, self.design.subgroups)
        return ValidationSample(cohort, grouping, subgroups, self.design.thresholds)

    @cached_property
    def set_aside(self) -> list[str]:
        """The variables that divide the rows, and so do not predict."""
        names = (self.grouping and self.grouping.name, self.design.split_by)
        return [name for name in dict.fromkeys(names) if name and name in self.cohort.schema.columns]

    @cached_property
    def predictors(self) -> Cohort:
        """The cohort as the methods see it. Their own inner folds keep each patient's rows together."""
        cohort = self.cohort
        patients = self._patients
        kept = [place for name, place in cohort.schema.columns.items() if name not in self.set_aside]
        schema = cohort.schema
        narrowed = Schema(
            **{field: getattr(schema, field) for field in Schema.model_fields}
            | {
                "variables": tuple(schema.variables[place] for place in kept),
                "group": patients and patients.name,
            }
        )
        values = cohort.values.T[kept].T if self.set_aside else cohort.values
        return replace(cohort, schema=narrowed, values=values, group=patients.codes if patients else None)

    @cached_property
    def curve_sizes(self) -> list[int]:
        if not self.design.learning_curve:
            return []
        most = len(self._curve_split.training)
        return [size for power in range(32) if (size := MIN_LEARNING_CURVE_ROWS << power) < most] + [most]

    def folds(self, repeat: int) -> Ints:
        if repeat not in self._dealt:
            self._dealt[repeat] = self._deal(self.design.folds, (self.design.seed + repeat) % 2**32)
        return self._dealt[repeat]

    def split(self, number: int) -> Split:
        if number >= self.fold_count:
            training, held_out = self._curve_split
            return Split(np.sort(training[: self.curve_sizes[number - self.fold_count]]), held_out)
        if self.design.split_by:
            return self._time_split
        repeat, fold = divmod(number, self.design.folds)
        return self._hold_out(self.folds(repeat), fold)

    @cached_property
    def moments(self) -> Floats:
        """The column to split by: numbers, or dates as days since 1970."""
        cohort = self.cohort
        name = str(self.design.split_by)
        if name in cohort.dates:
            return cohort.dates[name]
        schema = cohort.schema
        column = cohort.column(name)
        if column and not column[0].levels:
            return column[1]
        if column and not np.isnan(numbers := np.array(list(map(level_number, column[0].levels)))).any():
            return np.append(numbers, np.nan)[np.nan_to_num(column[1], nan=-1).astype(np.int64)]
        if column or name in schema.ignored:
            raise BadInput(
                f"{name!r} was not read as dates or numbers, so it cannot order the rows.", "split_by"
            )
        remedy = suggestion(name, [*cohort.dates, *schema.columns, *schema.ignored])
        raise BadInput(f"The cohort has no column {name!r} to split by. {remedy}", "split_by")

    @cached_property
    def boundary(self) -> float:
        """The first moment that is tested on: as near two thirds of the way through as equal values allow."""
        distinct, counts = np.unique(self.moments[~np.isnan(self.moments)], return_counts=True)
        if len(distinct) < 2:
            raise BadInput(f"{self.design.split_by!r} has fewer than two values to split by.", "split_by")
        earlier = counts.cumsum()[:-1] / counts.sum()
        return float(distinct[1 + np.abs(earlier - _EARLIER_SHARE).argmin()])

    @property
    def boundary_text(self) -> str:
        if self.design.split_by in self.cohort.dates:
            return str(np.datetime64(int(self.boundary // 1), "D"))
        return number_text(self.boundary)

    @cached_property
    def _patients(self) -> Grouping | None:
        return None if self.design.no_group else patients_of(self.cohort, self.grouping)

    @cached_property
    def _time_split(self) -> Split:
        """A patient who has an earlier row is not new to the model, so is not tested on."""
        earlier = self.moments < self.boundary
        later = self.moments >= self.boundary
        if self._patients:
            later &= ~np.isin(self._patients.codes, self._patients.codes[earlier])
        return Split(np.flatnonzero(earlier), np.flatnonzero(later))

    @cached_property
    def _curve_split(self) -> Split:
        """Two thirds to learn from, in the order in which the nested samples take them."""
        if self.design.split_by:
            training, held_out = self._time_split
        else:
            parts = min(3, self.grouping.count) if self.grouping else 3
            training, held_out = self._hold_out(self._deal(parts, self.design.seed), 0)
        return Split(training[stratified_order(self.cohort.outcomes[training], self.design.seed)], held_out)

    def _deal(self, count: int, seed: int) -> Ints:
        if self.grouping:
            return grouped_folds(self.cohort.outcomes, self.grouping.codes, count, seed)
        return stratified_folds(self.cohort.outcomes, count, seed)

    def _hold_out(self, folds: Ints, fold: int) -> Split:
        """Where the folds are sites, a patient who was seen at two is not learnt from at the other."""
        held_out = seen = folds == fold
        if self._patients and self._patients is not self.grouping:
            seen = np.isin(self._patients.codes, self._patients.codes[held_out])
        return Split(np.flatnonzero(~seen), np.flatnonzero(held_out))


def checked_plan(cohort: Cohort, design: Design) -> SplitPlan:
    """Raises BadInput if this cohort cannot bear the design."""
    plan = SplitPlan(cohort, design)
    probabilities = len(plan.cohort) * len(cohort.class_counts) * len(design.methods) * design.repeats
    if plan.fold_count * len(design.methods) > MAX_FITS or probabilities > MAX_PROBABILITIES:
        raise TooLarge(
            f"An evaluation may need up to {MAX_FITS:,} fits and {MAX_PROBABILITIES:,} probabilities. "
            "Ask for fewer methods, folds, repeats or rows.",
            "repeats",
        )
    if len(plan.set_aside) == len(cohort.schema.variables):
        field = "split_by" if design.split_by in plan.set_aside else "group"
        raise BadInput(
            f"{plan.set_aside[-1]!r} is the only variable, so it cannot also divide the rows.", field
        )
    if design.split_by:
        _check_time_split(plan)
    elif plan.grouping:
        _check_groups(plan, plan.grouping)
    else:
        _check_classes(plan.cohort, design.folds)
    if design.learning_curve and (len(plan.cohort) <= MIN_LEARNING_CURVE_ROWS or len(plan.curve_sizes) < 2):
        raise BadInput(
            f"A learning curve needs more than {MIN_LEARNING_CURVE_ROWS} rows left once a third is held out, "
            f"and the cohort has {len(plan.cohort)} in all.",
            "learning_curve",
        )
    choose_subgroups(cohort.schema, design.subgroups)
    for method in design.methods:
        method.check(cohort.schema.outcome)
        method.view(plan.predictors)
    return plan


def publishing_design(cohort: Cohort, method: Method) -> Design:
    """The cross-validation that a published model gets. A few sites have a fold each."""
    grouping = choose_grouping(cohort, None)
    folds = min(_PUBLISHING_FOLDS, grouping.count) if grouping else _PUBLISHING_FOLDS
    return Design.model_validate({"methods": [method], "folds": max(folds, 2), "max_rows": _PUBLISHING_ROWS})


def _check_classes(cohort: Cohort, folds: int) -> None:
    second, largest = np.sort(cohort.class_counts)[-2:].tolist()
    if second < 2:
        raise BadInput("Cross-validation needs two classes that each have at least two patients.", "cohort")
    if folds > largest:
        raise BadInput(
            f"{folds} folds are too many: the largest class has {largest} patients. Use {largest} or fewer.",
            "folds",
        )


def _check_groups(plan: SplitPlan, grouping: Grouping) -> None:
    name = grouping.name
    groups = grouping.count
    folds = plan.design.folds
    if groups < folds:
        remedy = f"Use {groups} folds or fewer." if groups > 1 else "Choose another column."
        raise BadInput(f"{folds} folds need {folds} groups, and {name!r} has {groups}. {remedy}", "folds")
    for number in range(plan.split_count):
        if len(np.unique(plan.cohort.outcomes[plan.split(number).training])) < 2:
            raise BadInput(
                f"Holding out a group of {name!r} leaves one class to learn from. Choose another column.",
                "group",
            )


def _check_time_split(plan: SplitPlan) -> None:
    where = f"{plan.design.split_by!r} = {plan.boundary_text}"
    training, held_out = plan.split(0)
    if len(np.unique(plan.cohort.outcomes[training])) < 2:
        raise BadInput(
            f"The rows before {where} have one class, so nothing can be learnt from them.", "split_by"
        )
    if not len(held_out):
        raise BadInput(f"Every patient from {where} on has an earlier row too, so none is new.", "split_by")
    check_follow_up(plan.tested.cohort, f"the rows from {where} on", "split_by")
