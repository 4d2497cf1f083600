"""Writing the cohort report."""

from collections.abc import Iterator, Sequence

import numpy as np

from bedside.data import (
    Choice,
    Cohort,
    CohortReport,
    Finding,
    FindingKind,
    Question,
    SampleSize,
    TimedOutcome,
    VariableReport,
    binding_warnings,
    count_parameters,
    counted,
    limit_findings,
    listing,
    quote,
    sample_size_of,
    sample_size_text,
)
from bedside.tables.columns.column import Column
from bedside.tables.columns.times import follow_up_report, thin_horizons
from bedside.tables.table import Table

_RARE_CLASS = 5
_ROWS_AT_ONCE = 16_384


def cohort_report(
    cohort: Cohort,
    table: Table,
    rows: int,
    targets: Sequence[Column],
    columns: Sequence[Column],
    likely_time: Column | None,
) -> CohortReport:
    """`rows` are the table's, `targets` are the outcome and any time, and `likely_time` looks like one."""
    schema = cohort.schema
    outcome = cohort.schema.outcome
    size = sample_size_of(cohort, count_parameters(schema.variables))
    report: CohortReport = {
        "rows": len(cohort),
        "rows_left_out": rows - len(cohort),
        "outcome": outcome.name,
        "classes": dict(zip(outcome.statuses, cohort.class_counts.tolist(), strict=True)),
        "event": outcome.event,
        "event_basis": outcome.event_basis,
        "group": schema.group,
        "minimum_patients": size["minimum"],
        "read_as": table.read_as.model_dump(exclude_none=True),
        "missing_marks": sorted({mark for column in (*targets, *columns) for mark in column.marks}),
        "variables": [_variable_report(column) for column in columns],
        "distributions": {c.name: c.distribution for c in columns if c.distribution and c.kind != "ignored"},
        "findings": [],
        "questions": [],
        "patients": cohort.patient_count,
    }
    if outcome.event_basis == "rarer":
        events = sorted(outcome.classes[: -1 if cohort.follow_up else None], key=outcome.event.__ne__)
        message = f"{quote(outcome.event)} was taken as the event, as a guess. State the event."
        choices = [Choice(label=f"The event is {quote(name)}", states={"event": name}) for name in events]
        report["questions"].append(
            Question(kind="event", variable=outcome.name, message=message, choices=choices)
        )
    if outcome.label:
        report["outcome_label"] = outcome.label
    general: list[tuple[FindingKind, str]] = [("layout", notice) for notice in table.notices]
    if cohort.follow_up and isinstance(outcome, TimedOutcome):
        report["follow_up"] = follow_up_report(outcome, cohort.follow_up)
        general += [("few_followed", message) for message in thin_horizons(report["follow_up"])]
    elif likely_time or "censored" in map(str.lower, outcome.classes):
        general.append(("follow_up", _untimed(likely_time)))
    general += [*_size_findings(cohort, report, size), *_repeat_findings(cohort)]
    findings = [Finding(variable=None, kind=kind, message=message) for kind, message in general]
    findings += [finding for column in (*targets, *columns) for finding in column.findings]
    findings += [
        Finding(variable=name, kind="binding", message=text) for name, text in binding_warnings(schema)
    ]
    report["findings"] = limit_findings(findings)
    return report


def _variable_report(column: Column) -> VariableReport:
    report: VariableReport = {"name": column.name, "kind": column.kind, "missing": column.missing}
    if column.marks:
        report["missing_marks"] = sorted(set(column.marks))
    if column.kind == "category":
        report["levels"] = list(column.levels)
        if column.exact:
            report["exact"] = True
    if column.kind == "number" and column.range:
        report["range"] = list(column.range)
    if column.entry.label:
        report["label"] = column.entry.label
    if column.unit:
        report["unit"] = column.unit
    if column.reason:
        report["reason"] = column.reason
    return report


def _untimed(likely_time: Column | None) -> str:
    column = quote(likely_time.name) if likely_time else "the column of follow-up times"
    return (
        "This looks like follow-up data, but no time was given. A patient who was lost early counts as "
        f"having had no event, which understates the risk. Give {column} as the time, with a horizon."
    )


def _size_findings(
    cohort: Cohort, report: CohortReport, size: SampleSize
) -> Iterator[tuple[FindingKind, str]]:
    if left_out := report["rows_left_out"]:
        what = "no status or no time" if cohort.follow_up else "no outcome"
        yield "no_outcome", f"Left out {counted(left_out, 'row')} with {what}."
    censored = report["follow_up"]["censored"] if "follow_up" in report else None
    if rare := [
        name for name, count in report["classes"].items() if count < _RARE_CLASS and name != censored
    ]:
        yield "rare_class", f"Fewer than {_RARE_CLASS} patients have the outcome {listing(rare)}."
    if size["patients"] < size["minimum"]:
        yield "few_events", f"{sample_size_text(size)} Evaluate a model before relying on it."


def _repeat_findings(cohort: Cohort) -> Iterator[tuple[FindingKind, str]]:
    if cohort.schema.group and cohort.group is not None:
        yield (
            "group",
            f"Rows with the same {quote(cohort.schema.group)} stay together in every fold: "
            f"{counted(len(cohort), 'row')} make {counted(int(cohort.group.max()) + 1, 'group')}.",
        )
    if repeats := _repeated_rows(cohort):
        yield (
            "repeated_rows",
            f"Found {counted(repeats, 'row')} with the same values as an earlier row. "
            "If they are the same patients, an evaluation will look better than it should.",
        )


def _repeated_rows(cohort: Cohort) -> int:
    """None are counted where the variables have so few values that different patients would often agree."""
    variables = cohort.schema.variables
    if sum(np.log2(len(variable.levels) or 8) for variable in variables[:100]) < np.log2(len(cohort)) + 4:
        return 0
    hashes = cohort.outcomes.astype(np.uint64)
    # A part at a time stays in the processor's cache through all its columns.
    for start in range(0, len(hashes), _ROWS_AT_ONCE):
        part = hashes[start : start + _ROWS_AT_ONCE]
        for cells in cohort.values.T[:100, start : start + _ROWS_AT_ONCE]:
            part ^= cells.view(np.uint64)
            part *= np.uint64(0x9E3779B97F4A7C15)
            part ^= part >> np.uint64(32)
    hashes.sort()
    return int((hashes[1:] == hashes[:-1]).sum())
