"""From a hospital's table to a cohort, and the report of how it was read."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.cells import fold
from bedside.cohort import Cohort
from bedside.dictionary import DAYS_IN, Dictionary, VariableEntry
from bedside.errors import BadInput
from bedside.fhir.bound import binding_warnings, check_bindings
from bedside.messages import counted, listing, quote, suggestion
from bedside.schema import EVENT_FREE, Outcome, Schema, TimedOutcome, Variable
from bedside.tables.columns.column import Column
from bedside.tables.columns.follow_up import choose_censored, read_times
from bedside.tables.columns.groups import default_group, repeating, stated_group
from bedside.tables.columns.kinds import read_column
from bedside.tables.columns.leaks import find_leaks
from bedside.tables.columns.outcomes import choose_event, read_outcome
from bedside.tables.decimals import Decimals
from bedside.tables.dictionaries import entries_for
from bedside.tables.files import Source, read_table
from bedside.tables.lexicon import Cells, Text, encode
from bedside.tables.reading import CohortReading
from bedside.tables.report import CohortReport, Finding, FindingKind, VariableReport, shorten
from bedside.tables.table import Table

_OMIC_COLUMNS = 500
_EVENTS_PER_VARIABLE = 10
_RARE_CLASS = 5


def read_column_names(path: Path) -> list[str]:
    return read_table(path).names


def read_cohort(
    path: Source, outcome: str, event: str | None = None, dictionary: Dictionary | None = None, **more: Any
) -> tuple[Cohort, CohortReport]:
    """`more` are the other fields of `CohortReading`."""
    return load_cohort(path, CohortReading.of(outcome=outcome, event=event, dictionary=dictionary, **more))


def load_cohort(source: Source, reading: CohortReading) -> tuple[Cohort, CohortReport]:
    return cohort_of(
        read_table(source, [reading.outcome, *reading.dictionary.variables], options=reading.options), reading
    )


def cohort_of(table: Table, reading: CohortReading) -> tuple[Cohort, CohortReport]:
    """The table gives up its columns, which keeps the peak of memory down."""
    dictionary = reading.dictionary
    if table.broken:
        more = (
            f" In all, {counted(len(table.broken), 'line')} are like this." if len(table.broken) > 1 else ""
        )
        raise BadInput(next(iter(table.broken.values())) + more, "file")
    target = _place_of(reading.outcome, table.names, "outcome")
    clock = _place_of(reading.time, table.names, "time") if reading.time else None
    entries = entries_for(table.names, dictionary)
    rows, cells = len(table), dict(enumerate(encode(table.columns)))
    table.columns.clear()
    decimals = Decimals(table, cells.values())

    entry = VariableEntry(missing=(*entries[target].missing, *dictionary.outcome.missing))
    classes = read_outcome(table.names[target], cells[target], rows, entry, decimals)
    known, statuses, times = ~np.isnan(classes.values), list(classes.levels), None
    if clock is not None:
        times = read_times(table.names[clock], cells[clock], rows, entries[clock], decimals).values
        known &= ~np.isnan(times)
        statuses.sort(key=choose_censored(classes.name, statuses, reading.censored).__eq__)
    positions = np.flatnonzero(known)
    places = np.array([statuses.index(level) for level in classes.levels])
    outcomes = places[classes.values[positions].astype(np.int64)]
    classes.missing = rows - len(positions)
    events = statuses if clock is None else statuses[:-1]
    event, basis = choose_event(
        classes, dict(zip(events, np.bincount(outcomes).tolist(), strict=False)), reading.event
    )
    fields = dict(dictionary.outcome, name=classes.name, event=event, event_basis=basis)
    described = Outcome(classes=classes.levels, **fields) if clock is None else None
    if described is None:
        assert clock is not None
        if unit := dictionary.outcome.time_unit:
            fields["horizon_days"] = max(1, round(reading.horizons[0] * DAYS_IN[unit]))
        described = TimedOutcome(
            classes=(*events, EVENT_FREE),
            time=table.names[clock],
            censored=statuses[-1],
            horizons=reading.horizons,
            **fields,
        )

    if target in table.marks:
        classes.marks.append(table.marks[target])

    others = [k for k in range(len(table.names)) if k not in (target, clock)]
    values = np.empty((len(positions), len(others)), order="F")
    columns = [Column(table.names[k], entries[k], room) for k, room in zip(others, values.T, strict=True)]
    for k, column in zip(others, columns, strict=True):
        if k in table.marks:
            column.marks.append(table.marks[k])
        own = cells.pop(k)
        read_column(
            column, _take(own, positions) if classes.missing else own, decimals, len(others) > _OMIC_COLUMNS
        )
    find_leaks(columns, values, outcomes, described.event_index)

    groups = dict(repeating(columns))
    if reading.group:
        grouping = columns[_place_of(reading.group, [column.name for column in columns], "group")]
        group, codes = grouping.name, stated_group(grouping)
    else:
        group = None if reading.no_group else default_group(columns, groups)
        codes = groups[group] if group else None
    spares = {column.name: column.values.copy() for column in columns if column.spare}
    cohort = Cohort(
        _schema(described, columns, group),
        _predictors(values, columns),
        outcomes,
        positions,
        groups,
        times=None if times is None else times[positions],
        group=codes,
        spares=spares,
    )
    return cohort, _report(cohort, classes, columns, table.notices)


def _place_of(name: str, names: Sequence[str], role: str) -> int:
    try:
        return [fold(name) for name in names].index(fold(name))
    except ValueError:
        message = f"The file has no column {quote(name)} for the {role}. {suggestion(name, names)}"
        raise BadInput(message, role) from None


def _take(cells: Cells, rows: Ints) -> Cells:
    return Text(cells.lexicon, cells.codes[rows]) if isinstance(cells, Text) else cells.gather(rows)


def _schema(outcome: Outcome, columns: Sequence[Column], group: str | None) -> Schema:
    variables = tuple(_variable(column) for column in columns if column.kind != "ignored")
    if not variables:
        reasons = "".join(f" {quote(column.name)}: {column.reason}" for column in columns[:5])
        raise BadInput(f"The file has no column to predict {quote(outcome.name)} from.{reasons}", "file")
    ignored = tuple(column.name for column in columns if column.kind == "ignored")
    if isinstance(outcome, TimedOutcome):
        ignored += (outcome.time,)
    constants = {column.name: column.constant for column in columns if column.constant is not None}
    spares = tuple(_variable(column) for column in columns if column.spare)
    schema = Schema(
        outcome=outcome, variables=variables, ignored=ignored, constants=constants, spares=spares, group=group
    )
    check_bindings(schema)
    return schema


def _variable(column: Column) -> Variable:
    entry = {name: getattr(column.entry, name) for name in column.entry.model_fields_set}
    read = {name: getattr(column, name) for name in ("name", "kind", "levels", "range", "usual", "unit")}
    return Variable(**(entry | read | {"kind": column.spare or column.kind}))


def _predictors(values: Floats, columns: Sequence[Column]) -> Floats:
    """Close up the ignored columns in place, since a copy would double the memory."""
    kept = [k for k, column in enumerate(columns) if column.kind != "ignored"]
    for place, k in enumerate(kept):
        if place != k:
            values[:, place] = values[:, k]
    return values[:, : len(kept)]


def _report(
    cohort: Cohort, classes: Column, columns: Sequence[Column], notices: Sequence[str]
) -> CohortReport:
    outcome = cohort.schema.outcome
    findings = [Finding(variable=None, kind="layout", message=notice) for notice in notices]
    findings += [
        Finding(variable=None, kind=k, message=m) for k, m in _cohort_findings(cohort, classes.missing)
    ]
    findings += [finding for column in (classes, *columns) for finding in column.findings]
    findings += [Finding(variable=v, kind="binding", message=m) for v, m in binding_warnings(cohort.schema)]
    report: CohortReport = {
        "rows": len(cohort),
        "rows_left_out": classes.missing,
        "outcome": outcome.name,
        "classes": dict(zip(outcome.statuses, cohort.class_counts.tolist(), strict=True)),
        "event": outcome.event,
        "group": cohort.schema.group,
        "missing_marks": sorted({mark for column in (classes, *columns) for mark in column.marks}),
        "variables": [_variable_report(column) for column in columns],
        "findings": shorten(findings),
    }
    if outcome.label:
        report["outcome_label"] = outcome.label
    return report


def _variable_report(column: Column) -> VariableReport:
    report: VariableReport = {"name": column.name, "kind": column.kind, "missing": column.missing}
    if column.marks:
        report["missing_marks"] = sorted(set(column.marks))
    if column.levels and not column.spare:
        report["levels"] = list(column.levels)
    if column.range and not column.spare:
        report["range"] = list(column.range)
    if column.entry.label:
        report["label"] = column.entry.label
    if column.unit:
        report["unit"] = column.unit
    if column.reason:
        report["reason"] = column.reason
    return report


def _cohort_findings(cohort: Cohort, left_out: int) -> Iterator[tuple[FindingKind, str]]:
    outcome, counts, variables = cohort.schema.outcome, cohort.class_counts, len(cohort.schema.variables)
    if left_out:
        yield "no_outcome", f"Left out {counted(left_out, 'row')} with no outcome."
    if rare := [name for name, count in zip(outcome.statuses, counts, strict=True) if count < _RARE_CLASS]:
        yield "rare_class", f"Fewer than {_RARE_CLASS} patients have the outcome {listing(rare)}."
    events = int(counts[outcome.event_index])
    fewer = min(events, len(cohort) - events)
    if fewer < _EVENTS_PER_VARIABLE * variables:
        patients = f"{counted(fewer, 'patient')} {'with' if fewer == events else 'without'} the event"
        yield (
            "few_events",
            (
                f"The cohort has {patients} for {counted(variables, 'variable')}. With fewer than "
                f"{_EVENTS_PER_VARIABLE} for each, expect wide intervals, and evaluate before relying on it."
            ),
        )
    if repeats := _repeated_rows(cohort):
        yield (
            "repeated_rows",
            (
                f"Found {counted(repeats, 'row')} with the same values as an earlier row. "
                "If they are the same patients, an evaluation will look better than it should."
            ),
        )


def _repeated_rows(cohort: Cohort) -> int:
    """None are counted where the variables have so few values that different patients would often agree."""
    variables = cohort.schema.variables
    if sum(np.log2(len(variable.levels) or 8) for variable in variables[:100]) < np.log2(len(cohort)) + 4:
        return 0
    hashes = cohort.outcomes.astype(np.uint64)
    for cells in cohort.values.T[:100]:
        hashes ^= cells.view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    hashes.sort()
    return int((hashes[1:] == hashes[:-1]).sum())
