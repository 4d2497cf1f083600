"""From a hospital's table to a cohort, and the report of how it was read."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bedside.data import (
    EVENT_FREE,
    Cohort,
    Floats,
    Ints,
    NameLookup,
    Outcome,
    OutcomeDescription,
    Schema,
    TimedOutcome,
    check_bindings,
    counted,
    fold_case,
    quote,
    suggestion,
    with_default_look_back,
    words_of,
)
from bedside.errors import BadInput
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.columns.codes import is_named_as_code
from bedside.tables.columns.column import Column, Setting
from bedside.tables.columns.dates import DATE
from bedside.tables.columns.groups import default_group, leave_out_unnamed_ids, repeating, stated_group
from bedside.tables.columns.hindsight import leave_out_follow_up
from bedside.tables.columns.kinds import read_column
from bedside.tables.columns.leaks import find_leaks
from bedside.tables.columns.outcomes import choose_event, one_class, read_outcome
from bedside.tables.columns.times import check_horizons, order_statuses, read_times, timing
from bedside.tables.decimals import DecimalMarks
from bedside.tables.dictionaries import entries_in_force
from bedside.tables.files import Source, read_table
from bedside.tables.lexicon import Cells, Text, encode
from bedside.tables.options import NO_READING_OPTIONS, ReadingOptions
from bedside.tables.reporting import cohort_report
from bedside.tables.table import Table

_OMIC_COLUMNS = 500


def read_column_names(source: Source, options: ReadingOptions = NO_READING_OPTIONS) -> list[str]:
    return read_table(source, options=options).names


def load_cohort(source: Source, reading: CohortReading) -> Cohort:
    entries = reading.dictionary.variables
    stated = [name for name, entry in entries.items() if entry.kind == "code"]
    codes = NameLookup(stated)

    def keeps_text(name: str) -> bool:
        return is_named_as_code(words_of(name)) or (bool(stated) and codes.find(name) is not None)

    return cohort_of(
        read_table(source, [reading.outcome, *entries], keeps_text, options=reading.options), reading
    )


def cohort_of(table: Table, reading: CohortReading) -> Cohort:
    """The table gives up its columns, which keeps the peak of memory down."""
    reading.check()
    reader = _Reader(table, reading)
    status, clock = reader.read_targets()
    known = ~np.isnan(status.values) if clock is None else ~np.isnan(status.values + clock.values)
    positions = np.flatnonzero(known)
    targets = [status] if clock is None else [status, clock]
    for target in targets:
        target.values = target.values[positions]
    outcome, outcomes = _outcome(status, clock, reading)
    columns, values = reader.read_others(positions)
    leave_out_unnamed_ids(columns, status)
    likely_time = leave_out_follow_up(columns, status, clock, outcomes == outcome.event_index)
    find_leaks(columns, values, outcomes, outcome.event_index)

    groups = dict(repeating(columns))
    group = None
    codes = None
    if reading.group:
        group, codes = stated_group(columns, table.names[reader.place_of(reading.group, "group")])
    elif not reading.no_group and (group := default_group(columns, groups)):
        codes = groups[group]
    repeating_ids = tuple(column.name for column in columns if column.is_id and column.name in groups)
    # These are copied before the ignored columns are closed up.
    auxiliaries = {column.name: column.values.copy() for column in columns if column.spare}
    dates = {column.name: column.values.copy() for column in columns if column.holds_days}
    cohort = Cohort(
        _schema(outcome, columns, group, repeating_ids),
        _predictors(values, columns),
        outcomes,
        positions,
        groups,
        times=None if clock is None else clock.values,
        group=codes,
        auxiliaries=auxiliaries,
        dates=dates,
    )
    if cohort.follow_up and isinstance(outcome, TimedOutcome):
        check_horizons(outcome, cohort.follow_up)
    return replace(cohort, report=cohort_report(cohort, table, len(known), targets, columns, likely_time))


class _Reader:
    """Reads each column of a table once, and lets its cells go."""

    def __init__(self, table: Table, reading: CohortReading) -> None:
        if table.broken:
            more = f" In all, {counted(len(table.broken), 'line')} are like this."
            raise BadInput(
                next(iter(table.broken.values())) + (more if len(table.broken) > 1 else ""), "file"
            )
        self._table = table
        self._names = NameLookup(
            table.names, [(k, said.label) for k, said in table.declared.items() if said.label]
        )
        self._status = self.place_of(reading.outcome, "outcome")
        self._clock = self.place_of(reading.time, "time") if reading.time else None
        if self._status == self._clock:
            raise BadInput("The outcome and the time are one column. The outcome holds the status.", "time")
        self._entries = entries_in_force(table, reading.dictionary, self._status, self._clock)
        rows = len(table)
        self._cells = dict(enumerate(encode(table.columns)))
        table.columns.clear()
        self._setting = Setting(
            DecimalMarks(table, self._cells.values()), rows, len(table.names) > _OMIC_COLUMNS + 1
        )

    def place_of(self, name: str, role: str) -> int:
        names = self._table.names
        place = self._names.find(name)
        if place is None:
            message = f"The file has no column {quote(name)} for the {role}. {suggestion(name, names)}"
            if self._table.read_as.encoding == "cp1252":
                message += " If the names look garbled, state the encoding."
            raise BadInput(message, role)
        if fold_case(names[place]) in self._table.repeated:
            raise BadInput(f"The file has two columns named {quote(name)}. Rename all but the {role}.", role)
        return place

    def read_targets(self) -> tuple[Column, Column | None]:
        """The outcome and any time, in every row."""
        status = self._column(self._status, np.empty(self._setting.rows))
        read_outcome(status, self._cells.pop(self._status), self._setting)
        if self._clock is None:
            return status, None
        clock = self._column(self._clock, np.empty(self._setting.rows))
        read_times(clock, self._cells.pop(self._clock), self._setting)
        return status, clock

    def read_others(self, rows: Ints) -> tuple[list[Column], Floats]:
        """The other columns in these rows, and the one array that holds all their values."""
        places = list(self._cells)
        values = np.empty((len(rows), len(places)), order="F")
        columns = [self._column(k, room) for k, room in zip(places, values.T, strict=True)]
        for k, column in zip(places, columns, strict=True):
            cells = self._cells.pop(k)
            read_column(
                column, cells if len(rows) == self._setting.rows else _take(cells, rows), self._setting
            )
            declared = self._table.declared.get(k)
            if declared and declared.is_index and column.entry.kind is None and column.kind != "ignored":
                column.ignore("It is the data frame's index.")
            elif (
                declared
                and declared.kind == "date"
                and column.entry.kind is None
                and column.kind != "ignored"
            ):
                column.ignore(DATE)
        return columns, values

    def _column(self, place: int, room: Floats) -> Column:
        marks = [self._table.marks[place]] if place in self._table.marks else []
        return Column(self._table.names[place], self._entries[place], room, marks=marks)


def _take(cells: Cells, rows: Ints) -> Cells:
    return Text(cells.lexicon, cells.codes[rows]) if isinstance(cells, Text) else cells.gather(rows)


def _outcome(status: Column, clock: Column | None, reading: CohortReading) -> tuple[Outcome, Ints]:
    """The outcome, and each row's position among its statuses."""
    entry = reading.dictionary.outcome
    statuses = list(status.levels) if clock is None else order_statuses(status, reading.censored_statuses)
    if len(statuses) < 2:
        raise one_class(status.name)
    if not len(status.values):
        raise BadInput("No row has both a status and a time.", "time")
    places = [statuses.index(level) if level in statuses else len(statuses) - 1 for level in status.levels]
    outcomes = np.array(places)[status.values.astype(np.int64)]
    events = statuses if clock is None else statuses[:-1]
    counts = np.bincount(outcomes, minlength=len(statuses)).tolist()
    event, basis = choose_event(status, dict(zip(events, counts, strict=False)), reading.event)
    if event not in events:
        raise BadInput(f"{quote(event)} cannot be both the event and the censored class.", "event")
    fields = {name: getattr(entry, name) for name in OutcomeDescription.model_fields}
    fields |= {"name": status.name, "event": event, "event_basis": basis, "aliases": status.aliases}
    fields |= {"label": entry.label or status.entry.label, "missing": status.entry.missing}
    if clock is None:
        return Outcome(classes=status.levels, **fields), outcomes
    fields |= timing(entry, clock, reading.horizons[0])
    fields |= {
        "time": clock.name,
        "censored": statuses[-1],
        "horizons": tuple(dict.fromkeys(reading.horizons)),
    }
    return TimedOutcome(classes=(*events, EVENT_FREE), **fields), outcomes


def _schema(
    outcome: Outcome, columns: Sequence[Column], group: str | None, repeating_ids: tuple[str, ...]
) -> Schema:
    variables = [column.as_variable() for column in columns if column.kind != "ignored"]
    if not variables:
        reasons = "".join(f" {quote(column.name)}: {column.reason}" for column in columns[:5])
        raise BadInput(f"The file has no column to predict {quote(outcome.name)} from.{reasons}", "file")
    ignored = [column.name for column in columns if column.kind == "ignored"]
    schema = Schema(
        outcome=outcome,
        variables=tuple(map(with_default_look_back, variables)),
        ignored=(*ignored, outcome.time) if isinstance(outcome, TimedOutcome) else tuple(ignored),
        constants={column.name: column.constant for column in columns if column.constant is not None},
        auxiliaries=tuple(with_default_look_back(column.as_variable()) for column in columns if column.spare),
        group=group,
        repeating_ids=repeating_ids,
    )
    check_bindings(schema)
    return schema


def _predictors(values: Floats, columns: Sequence[Column]) -> Floats:
    """Close up the ignored columns in place, since a copy would double the memory."""
    kept = [k for k, column in enumerate(columns) if column.kind != "ignored"]
    for place, k in enumerate(kept):
        if place != k:
            values[:, place] = values[:, k]
    return values[:, : len(kept)]
