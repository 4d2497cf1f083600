"""From a hospital's table to a cohort, and the report of how it was read."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.cells import fold
from bedside.cohort import Cohort
from bedside.dictionary import Dictionary
from bedside.errors import BadInput
from bedside.fhir.bound import binding_warnings, check_bindings
from bedside.messages import counted, listing, quote, suggestion
from bedside.schema import Outcome, Schema, Variable
from bedside.tables.columns import Column
from bedside.tables.decimals import Decimals
from bedside.tables.dictionaries import entries_for
from bedside.tables.files import read_table
from bedside.tables.kinds import read_column
from bedside.tables.leaks import find_leaks
from bedside.tables.lexicon import Cells, Text, encode
from bedside.tables.outcomes import choose_event, read_outcome
from bedside.tables.report import CohortReport, Finding, FindingKind, VariableReport, shorten

_OMIC_COLUMNS = 500
_EVENTS_PER_VARIABLE = 10
_RARE_CLASS = 5


def read_column_names(path: Path) -> list[str]:
    return read_table(path).names


def read_cohort(
    path: Path, outcome: str, event: str | None = None, dictionary: Dictionary | None = None
) -> tuple[Cohort, CohortReport]:
    dictionary = dictionary or Dictionary()
    table = read_table(path, [outcome, *dictionary.variables])
    if table.broken:
        more = (
            f" In all, {counted(len(table.broken), 'line')} are like this." if len(table.broken) > 1 else ""
        )
        raise BadInput(next(iter(table.broken.values())) + more, "file")
    target = _place_of(outcome, table.names)
    entries = entries_for(table.names, dictionary)
    rows, cells = len(table), dict(enumerate(encode(table.columns)))
    table.columns.clear()
    decimals = Decimals(table, cells.values())

    classes = read_outcome(table.names[target], cells[target], rows, entries[target], decimals)
    positions = np.flatnonzero(~np.isnan(classes.values))
    outcomes = classes.values[positions].astype(np.int64)
    event = choose_event(classes, np.bincount(outcomes), event)

    if target in table.marks:
        classes.marks.append(table.marks[target])

    others = [k for k in range(len(table.names)) if k != target]
    values = np.empty((len(positions), len(others)), order="F")
    columns = [Column(table.names[k], entries[k], room) for k, room in zip(others, values.T, strict=True)]
    for k, column in zip(others, columns, strict=True):
        if k in table.marks:
            column.marks.append(table.marks[k])
        # Cells are let go as they are copied, which keeps the peak of memory down.
        own = cells.pop(k)
        read_column(
            column, _take(own, positions) if classes.missing else own, decimals, len(others) > _OMIC_COLUMNS
        )
    find_leaks(columns, values, outcomes, classes.levels.index(event))

    described = Outcome(name=classes.name, classes=classes.levels, event=event, **dict(dictionary.outcome))
    groups = dict(_groups(columns))
    cohort = Cohort(_schema(described, columns), _predictors(values, columns), outcomes, positions, groups)
    return cohort, _report(cohort, classes, columns, table.notices)


def _place_of(outcome: str, names: Sequence[str]) -> int:
    try:
        return [fold(name) for name in names].index(fold(outcome))
    except ValueError:
        message = f"The file has no column {quote(outcome)} for the outcome. {suggestion(outcome, names)}"
        raise BadInput(message, "outcome") from None


def _take(cells: Cells, rows: Ints) -> Cells:
    return Text(cells.lexicon, cells.codes[rows]) if isinstance(cells, Text) else cells.gather(rows)


def _groups(columns: Sequence[Column]) -> Iterator[tuple[str, Ints]]:
    """Ignored columns that could keep a patient's or a site's rows together. A blank is a group of one."""
    for column in columns:
        if column.kind == "ignored" and np.fmin.reduce(column.values) < np.fmax.reduce(column.values):
            _, first, codes = np.unique(
                column.values, return_index=True, return_inverse=True, equal_nan=False
            )
            if len(first) < len(codes):
                # Numbered as they first appear, however the file spelt them.
                yield column.name, first.argsort().argsort()[codes]


def _schema(outcome: Outcome, columns: Sequence[Column]) -> Schema:
    variables = tuple(_variable(column) for column in columns if column.kind != "ignored")
    if not variables:
        reasons = "".join(f" {quote(column.name)}: {column.reason}" for column in columns[:5])
        raise BadInput(f"The file has no column to predict {quote(outcome.name)} from.{reasons}", "file")
    ignored = tuple(column.name for column in columns if column.kind == "ignored")
    constants = {column.name: column.constant for column in columns if column.constant is not None}
    schema = Schema(outcome=outcome, variables=variables, ignored=ignored, constants=constants)
    check_bindings(schema)
    return schema


def _variable(column: Column) -> Variable:
    entry = {name: getattr(column.entry, name) for name in column.entry.model_fields_set}
    read = {name: getattr(column, name) for name in ("name", "kind", "levels", "range", "usual", "unit")}
    return Variable(**(entry | read))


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
        "classes": dict(zip(outcome.classes, cohort.class_counts.tolist(), strict=True)),
        "event": outcome.event,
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
    if column.levels:
        report["levels"] = list(column.levels)
    if column.range:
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
    if rare := [name for name, count in zip(outcome.classes, counts, strict=True) if count < _RARE_CLASS]:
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
