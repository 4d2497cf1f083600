"""A whole table's values, in the rows that have an outcome."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bedside.data import (
    Floats,
    Ints,
    NameLookup,
    StandardColumn,
    VariableEntry,
    counted,
    fold_case,
    level_key,
    number_text,
    plain_words,
    quote,
    reads_as,
    suggestion,
)
from bedside.errors import BadInput, TooLarge
from bedside.tables import limits
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.decimals import DecimalMarks
from bedside.tables.dictionaries import entries_in_force
from bedside.tables.lexicon import Cells, Text, encode, floats
from bedside.tables.table import ColumnMetadata, Table
from bedside.tables.values.column import Column, Setting, finding
from bedside.tables.values.dates import are_numbered_dates
from bedside.tables.values.kinds import read_column

_MAX_ORDINARY_COLUMNS = 501


@dataclass(frozen=True, eq=False)
class Columns:
    status: Column
    # The follow-up times, if the outcome is timed.
    clock: Column | None
    # The rest, in the file's order.
    others: tuple[Column, ...]
    # (rows, others), column-major. Each column's values are a view of it.
    values: Floats
    # Each row's place among the file's rows, of which there are `file_rows`.
    positions: Ints
    file_rows: int
    # For each level of `status`: the rows that were left out for having no time.
    without_time: Ints
    # The columns that have values only in the rows which were left out.
    stranded: frozenset[str]
    # What the file's format says of some columns, by name.
    declared: Mapping[str, ColumnMetadata]
    # The column that was stated to group the rows.
    group: str | None
    setting: Setting
    # In a cohort with events: the columns that say whom to predict for and when, by name.
    moment_columns: Mapping[str, StandardColumn] = field(default_factory=dict)


def refuse_broken(table: Table) -> None:
    """Refuse a table in which some row's cells cannot be matched with the columns."""
    if table.broken:
        more = f" In all, {counted(len(table.broken), 'line')} are like this."
        raise BadInput(next(iter(table.broken.values())) + (more if len(table.broken) > 1 else ""), "file")


def place_of_target(name: str, role: str, table: Table) -> int:
    """The place of the column that was named as the outcome or the time."""
    return _place_of(name, role, table, _names_and_labels(table))


def _names_and_labels(table: Table) -> NameLookup:
    return NameLookup(table.names, [(k, said.label) for k, said in table.declared.items() if said.label])


def read_columns(table: Table, reading: CohortReading) -> Columns:
    """The values of each column. The table gives up its cells, which keeps the peak of memory down."""
    refuse_broken(table)
    names = table.names
    lookup = _names_and_labels(table)
    status_place = _place_of(reading.outcome, "outcome", table, lookup)
    clock_place = _place_of(reading.time, "time", table, lookup) if reading.time else None
    if status_place == clock_place:
        raise BadInput("The outcome and the time are one column. The outcome holds the status.", "time")
    entries = entries_in_force(table, reading.dictionary, status_place, clock_place)
    file_rows = len(table)
    cells = dict(enumerate(encode(table.columns)))
    table.columns.clear()
    setting = Setting(DecimalMarks(table, cells.values()), len(names) > _MAX_ORDINARY_COLUMNS)

    def with_marks(column: Column, place: int) -> Column:
        return replace(column, marks=(*column.marks, table.marks[place])) if place in table.marks else column

    status = _read_status(
        names[status_place], entries[status_place], cells.pop(status_place), setting, reading
    )
    status = with_marks(status, status_place)
    is_kept = ~np.isnan(status.values)
    without_time = np.zeros(len(status.levels), np.int64)
    clock = None
    if clock_place is not None:
        clock = _read_clock(names[clock_place], entries[clock_place], cells.pop(clock_place), setting)
        clock = with_marks(clock, clock_place)
        lacks_time = is_kept & np.isnan(clock.values)
        without_time = np.bincount(status.values[lacks_time].astype(np.int64), minlength=len(status.levels))
        is_kept &= ~lacks_time
    positions = np.flatnonzero(is_kept)
    if not len(positions):
        raise BadInput("No row has both a status and a time.", "time")

    values = np.empty((len(positions), len(cells)), order="F")
    others = []
    stranded = set()
    for place, room in zip(list(cells), values.T, strict=True):
        whole = cells.pop(place)
        kept = whole if len(positions) == file_rows else _take(whole, positions)
        column = with_marks(read_column(names[place], entries[place], kept, room, setting), place)
        if not column.distinct and _count_distinct(whole) > 1:
            stranded.add(column.name)
        others.append(column)
    return Columns(
        _in_rows(status, positions),
        clock and _in_rows(clock, positions),
        tuple(others),
        values,
        positions,
        file_rows,
        without_time,
        frozenset(stranded),
        {names[place]: said for place, said in table.declared.items()},
        names[_place_of(reading.group, "group", table, lookup)] if reading.group else None,
        setting,
    )


def _place_of(name: str, role: str, table: Table, lookup: NameLookup) -> int:
    place = lookup.find(name)
    if place is None:
        message = f"The file has no column {quote(name)} for the {role}. {suggestion(name, table.names)}"
        if table.read_as.encoding == "cp1252":
            message += " If the names look garbled, state the encoding."
        raise BadInput(message, role)
    if fold_case(table.names[place]) in table.repeated:
        raise BadInput(f"The file has two columns named {quote(name)}. Rename all but the {role}.", role)
    return place


def _read_status(
    name: str, entry: VariableEntry, cells: Cells, setting: Setting, reading: CohortReading
) -> Column:
    """The outcome as a category. A class such as `Unknown` is no outcome, unless stated otherwise."""
    too_many = BadInput(
        f"The outcome {quote(name)} has more than {limits.MAX_CLASSES} different values. Choose a column "
        "of classes, such as yes and no, or group its values first.",
        "outcome",
    )
    has_kind = entry.kind in ("code", "category")
    entry = entry.model_copy(update={"kind": "code" if entry.kind == "code" else "category"})
    room = np.empty(_length(cells))
    try:
        status = read_column(name, entry, cells, room, setting)
    except TooLarge:
        raise too_many from None
    if status.distinct > limits.MAX_CLASSES:
        raise too_many
    if not status.distinct:
        raise BadInput(f"The outcome {quote(name)} is blank in every row.", "outcome")
    said = reading.dictionary.outcome
    named = set(
        map(level_key, (reading.event or said.event or "", *reading.censored_statuses, *said.censored))
    )
    unknown = {each for each in status.levels if reads_as("unknown", plain_words(each))}
    unknown -= {each for each in unknown if has_kind or level_key(each) in named}
    if not unknown or status.distinct - len(unknown) < 2:
        return status
    marks = [*sorted(unknown), *(code for code, level in status.aliases.items() if level in unknown)]
    entry = entry.model_copy(update={"missing": (*entry.missing, *marks), "order": ()})
    return read_column(name, entry, cells, room, setting)


def _read_clock(name: str, entry: VariableEntry, cells: Cells, setting: Setting) -> Column:
    unfit = BadInput(
        f"The time {quote(name)} must hold numbers: how long each patient was followed, and not a date.",
        "time",
    )
    room = np.zeros(_length(cells))
    try:
        clock = read_column(
            name, entry.model_copy(update={"kind": "number", "levels": {}, "order": ()}), cells, room, setting
        )
    except BadInput as error:
        raise (unfit if np.isnan(room).all() else error) from None
    known = room[~np.isnan(room)]
    if not len(known) or (known.min() > 10_000 and are_numbered_dates(clock, np.unique(known), False)):
        raise unfit
    if (negative := known[known < 0]).size:
        raise BadInput(
            f"The time {quote(name)} is negative in {counted(len(negative), 'row')}, such as "
            f"{number_text(negative[0])}. "
            'Correct them, or list a code for "not known" under "missing" in the dictionary.',
            "time",
        )
    # Times bunch at the end of a study and thin out towards its start, so no value is implausible.
    findings = [each for each in clock.findings if each["kind"] != "implausible"]
    if clock.lower_bounds is not None and clock.lower_bounds.any():
        rows = counted(int(clock.lower_bounds.sum()), "row")
        findings = [each for each in findings if each["kind"] != "bounds"]
        findings.append(
            finding(name, "bounds", f"is a lower bound in {rows}. Each counts as event-free then.")
        )
    return replace(clock, entry=entry, findings=tuple(findings))


def _in_rows(column: Column, rows: Ints) -> Column:
    bounds = None if column.lower_bounds is None else column.lower_bounds[rows]
    return replace(column, values=column.values[rows], missing=0, lower_bounds=bounds)


def _length(cells: Cells) -> int:
    return len(cells.codes if isinstance(cells, Text) else cells)


def _take(cells: Cells, rows: Ints) -> Cells:
    return Text(cells.lexicon, cells.codes[rows]) if isinstance(cells, Text) else cells.gather(rows)


def _count_distinct(cells: Cells) -> int:
    if isinstance(cells, Text):
        return int(np.count_nonzero(~cells.lexicon.is_missing[cells.tally()[0]]))
    numbers = floats(cells)
    return len(np.unique(numbers[~np.isnan(numbers)]))
