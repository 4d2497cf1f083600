"""The one function that gives every defined variable's value: for a cohort, a scored file or one patient."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from math import inf, isnan, nan
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Description, Flags, Floats, Take, Variable, level_key, number_text
from bedside.events.arrays import Events, Moments, Zones
from bedside.events.definitions import Definitions
from bedside.events.formulas import UNKNOWN, Formula, Operand, operand_of, values_of
from bedside.events.listed import as_datetime
from bedside.events.rules import WindowRules, has_limits, look_back_days, new_names
from bedside.events.values import Values
from bedside.kernels.window_terms import CELL, NO_TEXT, NO_TIME, Status

_REASONS = {
    Status.NO_MOMENT: "there is no subject or time of prediction",
    Status.NO_RECORD: "the patient has no events by then",
    Status.NO_STAY: "the start of the stay is not known",
    Status.INCOMPLETE: "the record may not be whole",
    Status.EMPTY_WINDOW: "there is no result in the window",
    Status.ALL_DROPPED: "no result in the window could be used",
    Status.NO_VALUE: "the newest result has no value that can be used",
    Status.UNCONVERTIBLE: "the newest result is in a unit that cannot be converted",
    Status.OUTSIDE_LIMITS: "the value is outside the limits",
    Status.PARTIAL_SUM: "a result could not be used, so the total would be too low",
    Status.ONE_INSTANT: "a change needs results at two times",
    Status.UNDATED: "the event has no time",
    Status.UNKNOWN_INPUT: "an input of its formula is unknown",
    Status.UNDEFINED: "its formula has no result for these inputs",
}


class Derivation(NamedTuple):
    """How one patient's variable was computed. A value that was given does not show here."""

    value: float | str | None
    status: Status
    # None for a formula.
    take: Take | None
    within: str | None
    # The events that counted, and those dropped for their value or their unit.
    events: int
    dropped: int
    # The time of the newest that counted.
    latest: datetime | None
    # The number that the limits refused.
    refused: float | None

    @property
    def reason(self) -> str | None:
        """Why the value is unknown, as a clause."""
        return _REASONS.get(self.status)

    @property
    def lacks_only_data(self) -> bool:
        """Whether it is unknown merely for an empty window or an unknown input."""
        return self.status in (Status.EMPTY_WINDOW, Status.UNKNOWN_INPUT)


@dataclass(frozen=True)
class Computed:
    definitions: Definitions
    # What is in force: the values that were given, and the computed values of the other variables.
    values: Mapping[str, Values]
    # What events and formulas give, also for a variable that was given.
    derived: Mapping[str, Values]
    # For each derived variable, a record for each row with its `events`, `dropped` and `status`.
    tallies: Mapping[str, NDArray[Any]]
    # For each row: 1, 0, or NaN if that is not known.
    eligible: Floats
    has_zones: bool | None

    def derivation(self, name: str, row: int = 0) -> Derivation:
        """The value of one of the `derived` variables, with its window and counts."""
        number, latest, _, events, dropped, status = self.tallies[name].item(row)
        entry = self.definitions.entries[name]
        days = look_back_days(entry)
        return Derivation(
            value=self.derived[name].at(row),
            status=Status(status),
            take=None if entry.formula else entry.take or "last",
            within=None if entry.formula else entry.within or (f"{days}d" if days else "ever"),
            events=events,
            dropped=dropped,
            latest=as_datetime(latest, self.has_zones),
            refused=number if status == Status.OUTSIDE_LIMITS else None,
        )

    def lacking(self, row: int = 0) -> list[str]:
        """The required variables that a row has no value for."""
        return [name for name in self.definitions.required if not self._is_known(name, row)]

    def needed_for_eligibility(self, row: int = 0) -> list[str]:
        """The unknown inputs that leave open whether a row is eligible."""
        formula = self.definitions.eligible
        if not formula or not isnan(self.eligible[row]):
            return []
        return self.definitions.inputs(
            formula.names, {name for name in self.values if self._is_known(name, row)}
        )

    def operands(self) -> Mapping[str, Operand]:
        """The variables as formulas see them."""
        return _Operands(self.definitions.entries, self.values)

    def _is_known(self, name: str, row: int) -> bool:
        return name in self.values and self.values[name].at(row) is not None


def compute(
    definitions: Definitions,
    events: Events | None = None,
    moments: Moments | None = None,
    given: Mapping[str, Values] | None = None,
    incomplete: Mapping[str, bool | Flags] | None = None,
    rows: int = 1,
) -> Computed:
    """Every defined variable's value at each moment, and who is eligible.

    Args:
        events: With none, only the formulas are computed.
        moments: Needed with `events`. With none, there is a row for each of the `given` values.
        given: Whole columns that stand as they are, blanks too, and that formulas read.
        incomplete: The variables whose events may not all be here, in every row or in some. They are
            unknown, unless they take `any` and have an event.
        rows: How many there are, where neither `moments` nor `given` shows that.
    """
    given = given or {}
    rows = len(moments) if moments is not None else next((len(own.numbers) for own in given.values()), rows)
    derived: dict[str, Values] = {}
    tallies: dict[str, NDArray[Any]] = {}
    if events is not None:
        if moments is None:
            raise TypeError("Events need moments of prediction.")
        cells = _reduce(definitions.windows, events, moments, incomplete or {})
        tallies.update(zip(definitions.windows.names, cells, strict=True))
        derived.update(_window_values(definitions.windows, cells, events))
        for name, known in events.states.items():
            # A table of events beside the export may be what gives it.
            if name in definitions.entries and (known or name not in derived):
                values_of_state = Values.of(map(known.get, moments.keys))
                derived[name], tallies[name] = _state_values(values_of_state, definitions.entries[name])

    values = derived | dict(given)
    operands = _Operands(definitions.entries, values)
    for name, formula in definitions.formulas.items():
        derived[name], tallies[name] = _formula_values(formula, definitions.entries[name], operands, rows)
        values.setdefault(name, derived[name])
    eligible = np.ones(rows)
    if definitions.eligible:
        eligible *= np.abs(np.sign(definitions.eligible.evaluate(operands).numbers))
    return Computed(definitions, values, derived, tallies, eligible, moments.has_zones if moments else None)


def _reduce(
    rules: WindowRules, events: Events, moments: Moments, incomplete: Mapping[str, bool | Flags]
) -> NDArray[Any]:
    """The kernel's record for each variable and moment."""
    from bedside.kernels.windows import new_tallies, reduce_windows

    zones = Zones()
    zones.see(events.has_zones, "the events")
    zones.see(moments.has_zones, "prediction_time")
    cells = np.empty((len(rules.names), len(moments)), CELL)
    is_incomplete = np.zeros(cells.shape, bool)
    for name, where in incomplete.items():
        if name in rules.places:
            is_incomplete[rules.places[name]] = where
    for name, place in rules.places.items():
        if name in events.unlisted:
            is_incomplete[place] = True
        elif doubts := events.doubts.get(name):
            is_incomplete[place] |= np.array([key in doubts for key in moments.keys], bool)
    reduce_windows(
        (events.first_runs, events.run_starts, events.run_channels, events.first_known),
        (events.time, events.known_at, events.number, events.text),
        (events.places_of(moments.subjects), moments.times, moments.stay_starts),
        rules.records,
        rules.marks,
        rules.ranks(events.texts),
        *rules.links(events.channels),
        is_incomplete,
        new_tallies(len(rules.names)),
        cells,
    )
    return cells


def _window_values(rules: WindowRules, cells: NDArray[Any], events: Events) -> dict[str, Values]:
    numbers = np.where(cells["status"] == Status.KNOWN.value, cells["number"], nan)
    places = cells["text"]
    has_texts = (places != NO_TEXT).any(axis=1).tolist()
    texts = np.array([*events.texts, None], object)
    values = {}
    for place, (name, entry) in enumerate(zip(rules.names, rules.entries, strict=True)):
        if entry.take == "any":
            values[name] = Values.of_truths(numbers[place])
        else:
            values[name] = Values(numbers[place], texts[places[place]] if has_texts[place] else None)
    return values


class _Operands(dict[str, Operand]):
    """The variables as formulas see them, each made when it is first named."""

    def __init__(self, entries: Mapping[str, Description], values: Mapping[str, Values]) -> None:
        self._entries = entries
        self._values = values

    def __missing__(self, name: str) -> Operand:
        if name not in self._values:
            return Operand(UNKNOWN.numbers)
        values = self._values[name]
        entry = self._entries.get(name)
        is_exact = entry is not None and (
            entry.kind == "code" or (isinstance(entry, Variable) and entry.exact)
        )
        self[name] = operand_of(_renamed(values, entry) if entry else values, is_exact)
        return self[name]


def _renamed(values: Values, entry: Description) -> Values:
    """The values under the names that the dictionary gives their levels."""
    if not (names := new_names(entry)):
        return values
    cells = [values.at(row) for row in range(len(values.numbers))]
    levels = {
        cell: names.get(level_key(cell) if isinstance(cell, str) else number_text(cell), cell)
        for cell in set(cells)
        if cell is not None
    }
    return Values.of(None if cell is None else levels[cell] for cell in cells)


def _formula_values(
    formula: Formula, entry: Description, operands: _Operands, rows: int
) -> tuple[Values, NDArray[Any]]:
    values = values_of(formula.evaluate(operands), rows)
    cells = _cells_of(values)
    status = cells["status"]
    is_unknown = ~values.is_known
    if is_unknown.any():
        status[is_unknown] = Status.UNDEFINED
        for name in formula.names:
            status[is_unknown & operands[name].is_unknown] = Status.UNKNOWN_INPUT
    _apply_limits(values, cells, entry)
    return values, cells


def _state_values(values: Values, entry: Description) -> tuple[Values, NDArray[Any]]:
    cells = _cells_of(values)
    cells["events"] = values.is_known
    cells["status"][~values.is_known] = Status.INCOMPLETE
    _apply_limits(values, cells, entry)
    return values, cells


def _cells_of(values: Values) -> NDArray[Any]:
    cells = np.zeros(len(values.numbers), CELL)
    cells["number"] = values.numbers
    cells["latest"] = NO_TIME
    return cells


def _apply_limits(values: Values, cells: NDArray[Any], entry: Description) -> None:
    if has_limits(entry):
        is_outside = values.numbers < (-inf if entry.min is None else entry.min)
        is_outside |= values.numbers > (inf if entry.max is None else entry.max)
        cells["status"][is_outside] = Status.OUTSIDE_LIMITS
        values.numbers[is_outside] = nan
