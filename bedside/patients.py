"""The one check of a patient against a schema, whichever door the patient came through."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cached_property
from math import inf, isnan, nan
from numbers import Real

import numpy as np

from bedside.arrays import Floats
from bedside.cells import (
    LARGEST,
    MISSING,
    Levels,
    fold,
    level_key,
    level_number,
    readings,
    split_number,
)
from bedside.cohort import Cohort
from bedside.errors import BadInput, Fault
from bedside.messages import counted, listing, quote, suggestion
from bedside.schema import Schema, Variable
from bedside.wording import number_text, unit_text

# A number is refused when it lies outside the cohort's range by more than this many widths of the middle 98%.
FAR_OUT = 2
_MOST_SUGGESTIONS = 5
_MOST_FAULTS = 100


class VariableCheck:
    """The rules for one variable. Each method gives the value as a model takes it, or the fault."""

    def __init__(self, variable: Variable) -> None:
        self.variable = variable
        self._levels = Levels(variable.levels) if variable.levels else None
        self._missing = {level_key(mark) for mark in variable.missing}
        self.missing_numbers = {value for value in map(level_number, self._missing) if not isnan(value)}
        low = -LARGEST if variable.min is None else variable.min
        high = LARGEST if variable.max is None else variable.max
        self.limits = low, high
        if variable.range and variable.usual:
            margin = FAR_OUT * (variable.usual[1] - variable.usual[0])
            low = variable.range[0] - margin if variable.min is None else low
            high = variable.range[1] + margin if variable.max is None else high
        self.plausible = low, high

    def read(self, value: object, accept_extremes: bool) -> float | Fault:
        if type(value) is float:
            return self.read_number(value, accept_extremes)
        if isinstance(value, str):
            return self.read_text(value, accept_extremes)
        if value is None:
            return nan
        if isinstance(value, bool):
            return self.read_text(str(value).lower(), accept_extremes)
        if isinstance(value, int) and (self._levels or abs(value) > LARGEST):
            return self.read_text(str(value) if abs(value) <= LARGEST else "infinity", accept_extremes)
        if isinstance(value, (float, int, Real, Decimal)):
            return self.read_number(float(value), accept_extremes)
        return self._fault("must be one number or one piece of text.")

    def read_text(self, text: str, accept_extremes: bool, decimal: str | None = None) -> float | Fault:
        """`decimal` is the mark that the rest of a file has settled on."""
        if self._levels and (position := self._levels.find(text)) is not None:
            return position
        if text.isascii() and text.isdigit() and not self._levels:
            return self.read_number(float(text), accept_extremes)
        if fold(text) in MISSING or (self._missing and level_key(text) in self._missing):
            return nan
        if self._levels:
            if accept_extremes:
                return nan
            return self._fault(f"has no level {quote(text)}. Use one of {listing(self.variable.levels, 30)}.")
        side, digits = split_number(text, self.variable.unit)
        both = readings(digits)
        if both.in_doubt and decimal is None and "," in digits:
            return self.ambiguous(digits)
        value = both.under(decimal)
        if isnan(value):
            unit = f" ({unit_text(self.variable.unit)})" if unit_text(self.variable.unit) else ""
            return self._fault(f"must be a number{unit}, not {quote(text)}. Leave it blank if it is unknown.")
        lowest, highest = self.variable.range or (-inf, inf)
        # Beyond the cohort's range all numbers score alike, so only there is a bound as good as a value.
        if (side == "<" and value > lowest) or (side == ">" and value < highest):
            return self._fault(f"is {quote(text)}, which is only a bound. Give a number, or leave it blank.")
        return self.read_number(value, accept_extremes)

    def read_number(self, value: float, accept_extremes: bool) -> float | Fault:
        if isnan(value) or value in self.missing_numbers:
            return nan
        if self._levels:
            return self.read_text(number_text(value), accept_extremes)
        if self.plausible[0] <= value <= self.plausible[1]:
            return value
        if not abs(value) <= LARGEST:
            return self._fault("is too large to be a measurement.")
        low, high = self.limits
        given = number_text(value)
        if value < low:
            return self._fault(
                f"is {given}, below its lowest allowed value, {self._amount(low)}.{self._seen}"
            )
        if value > high:
            return self._fault(
                f"is {given}, above its highest allowed value, {self._amount(high)}.{self._seen}"
            )
        if accept_extremes:
            return value
        remedy = "Check the value and its unit, or accept extreme values to use it."
        return self._fault(f"is {given}, far from any past patient's.{self._seen} {remedy}", extreme=True)

    def ambiguous(self, text: str) -> Fault:
        low, high = sorted(readings(text))
        return self._fault(
            f"is {quote(text)}, which is ambiguous: it may mean {number_text(low)} or {number_text(high)}. "
            "Write it without a thousands mark, or with one more decimal place."
        )

    @property
    def _seen(self) -> str:
        if not self.variable.range:
            return ""
        lowest, highest = self.variable.range
        return f" The cohort's range is {number_text(lowest)} to {self._amount(highest)}."

    def _amount(self, value: float) -> str:
        return f"{number_text(value)} {unit_text(self.variable.unit)}".rstrip()

    def _fault(self, predicate: str, extreme: bool = False) -> Fault:
        return Fault(self.variable.name, f"{quote(self.variable.name)} {predicate}", extreme)


class PatientCheck:
    """Build it once for a schema, and keep it."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.variables = [VariableCheck(variable) for variable in schema.variables]

    def check(self, record: Mapping[str, object], accept_extremes: bool = False) -> Floats:
        """The patient's values, unclipped, with NaN for what is unknown. Raises all the faults at once."""
        values = [nan] * len(self.variables)
        faults: list[Fault] = []
        given: dict[int, str] = {}
        for name, value in record.items():
            column = self.column_of(name)
            if column is None:
                if fold(name) not in self._ignored:
                    faults.append(self._not_a_variable(name, suggest=len(faults) < _MOST_SUGGESTIONS))
            elif given.setdefault(column, name) != name:
                message = f"{quote(given[column])} and {quote(name)} are one variable. Give it once."
                faults.append(Fault(self.schema.variables[column].name, message))
            elif isinstance(read := self.variables[column].read(value, accept_extremes), Fault):
                faults.append(read)
            else:
                values[column] = read
            if len(faults) == _MOST_FAULTS:
                break
        if faults:
            raise BadInput.of(faults)
        return np.array(values, dtype=np.float64)

    def column_of(self, name: str) -> int | None:
        column = self.schema.columns.get(name)
        return self._folded.get(fold(name)) if column is None else column

    @cached_property
    def _folded(self) -> dict[str, int]:
        return {fold(name): column for name, column in self.schema.columns.items()}

    @cached_property
    def _ignored(self) -> set[str]:
        return {fold(name) for name in (self.schema.outcome.name, *self.schema.ignored)}

    def _not_a_variable(self, name: str, suggest: bool) -> Fault:
        hint = f" {suggestion(name, self.schema.columns)}" if suggest else ""
        return Fault(quote(name)[1:-1], f"{quote(name)} is not one of this model's variables.{hint}")


def translate(cohort: Cohort, schema: Schema) -> Cohort:
    """A cohort in a model's schema, to validate that model. Absent variables and new levels are unknown."""
    check = PatientCheck(schema)
    values = np.full((len(cohort), len(schema.variables)), nan, order="F")
    for variable, cells in zip(cohort.schema.variables, cohort.values.T, strict=True):
        if (column := check.column_of(variable.name)) is not None:
            values[:, column] = _translate_variable(variable, cells, check.variables[column])
    for name in cohort.schema.ignored:
        if (column := check.column_of(name)) is not None:
            values[:, column] = _translate_ignored(name, cohort, check.variables[column])
    if np.isnan(values).all():
        raise BadInput(f"This cohort has none of the model's variables: {listing(schema.columns)}.", "cohort")
    classes = Levels(schema.outcome.classes)
    places = [classes.find(name) for name in cohort.schema.outcome.classes]
    if None in places:
        raise BadInput(
            f"This cohort's classes are {listing(cohort.schema.outcome.classes)}, but the model's are "
            f"{listing(schema.outcome.classes)}. Give the outcome the same labels in both.",
            "cohort",
        )
    return Cohort(schema, values, np.array(places)[cohort.outcomes], cohort.positions, cohort.groups)


def _translate_ignored(name: str, cohort: Cohort, target: VariableCheck) -> Floats:
    """Scoring it as unknown would validate other risks than those that the model gives these patients."""
    if name not in cohort.schema.constants:
        raise BadInput(
            f"The model uses {quote(name)}, which was left out of this cohort. "
            "Upload the cohort again, with a kind for that column in its dictionary.",
            name,
        )
    constant = Variable(name=name, kind="category", levels=(cohort.schema.constants[name],))
    return _translate_variable(constant, np.zeros(len(cohort)), target)


def _translate_variable(source: Variable, cells: Floats, target: VariableCheck) -> Floats:
    name, unit = source.name, target.variable.unit
    if source.unit and unit and fold(unit_text(source.unit)) != fold(unit_text(unit)):
        raise BadInput(f"{quote(name)} is in {source.unit} in this cohort, but the model takes {unit}.", name)
    distinct, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    read = [
        target.read(source.levels[int(value)] if source.levels and not isnan(value) else value, True)
        for value in distinct.tolist()
    ]
    faults = [(fault, count) for fault, count in zip(read, counts, strict=True) if isinstance(fault, Fault)]
    if faults:
        rows = counted(sum(count for _, count in faults), "row")
        raise BadInput(f"The model cannot take {rows} of this cohort. In one, {faults[0][0].message}", name)
    return np.array(read, dtype=np.float64)[codes]
