"""Writing the cohort report."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from bedside.data import (
    Cohort,
    CohortReport,
    Dictionary,
    Finding,
    FindingKind,
    NameLookup,
    SampleSize,
    TimedOutcome,
    VariableReport,
    binding_warnings,
    count_parameters,
    counted,
    level_key,
    limit_findings,
    listing,
    quote,
    sample_size_of,
    sample_size_text,
)
from bedside.tables.associations import outcome_findings
from bedside.tables.derived import Derived, exclusion_texts
from bedside.tables.follow_up import follow_up_report, thin_horizons
from bedside.tables.plan import ColumnPlan, Plan
from bedside.tables.table import Table
from bedside.tables.values.column import Column, finding
from bedside.tables.values.columns import Columns

_RARE_CLASS = 5
# Fewer repeated rows than this cannot move an evaluation.
_MAX_REPEATED_SHARE = 0.01
_ROWS_AT_ONCE = 16_384
_DEFINING = {"codes", "take", "within", "formula"}
_OF_THE_EVENTS = ("mostly_missing", "telling_blanks", "implausible", "spike", "codes")


def cohort_report(
    cohort: Cohort,
    table: Table,
    columns: Columns,
    plan: Plan,
    dictionary: Dictionary,
    derived: Derived | None,
) -> CohortReport:
    """How the table was read, what in it deserves a second look, and what is still unsettled."""
    schema = cohort.schema
    outcome = schema.outcome
    size = sample_size_of(cohort, count_parameters(schema.variables))
    targets = [columns.status, *filter(None, [columns.clock])]
    predictors = [each for each in columns.others if each.name in schema.columns]
    report: CohortReport = {
        "rows": len(cohort),
        "patients": cohort.patient_count,
        "rows_left_out": (len(derived.rows) if derived else columns.file_rows) - len(cohort),
        "outcome": outcome.name,
        "classes": dict(zip(outcome.statuses, cohort.class_counts.tolist(), strict=True)),
        "event": outcome.event,
        "event_basis": outcome.event_basis,
        "group": schema.group,
        "minimum_patients": size["minimum"],
        "read_as": table.read_as.model_dump(exclude_none=True),
        "missing_marks": sorted({mark for column in (*targets, *columns.others) for mark in column.marks}),
        "variables": [_variable_report(column, plan.columns[column.name]) for column in columns.others],
        "distributions": {each.name: each.distribution for each in predictors if each.distribution},
        "findings": [],
        "questions": plan.questions,
    }
    if outcome.label:
        report["outcome_label"] = outcome.label
    general: list[tuple[FindingKind, str]] = [("layout", notice) for notice in table.notices]
    if cohort.follow_up and isinstance(outcome, TimedOutcome):
        report["follow_up"] = follow_up_report(outcome, cohort.follow_up)
        general += [("few_followed", message) for message in thin_horizons(report["follow_up"])]
    general += [*_size_findings(cohort, report, size), *_repeat_findings(cohort)]
    findings = [Finding(variable=None, kind=kind, message=message) for kind, message in general]
    findings += [*plan.outcome.findings, *(each for column in targets for each in column.findings)]
    is_event = cohort.outcomes == outcome.event_index
    for column in columns.others:
        findings += plan.columns[column.name].findings
        if (place := schema.columns.get(column.name)) is not None:
            findings += column.findings
            findings += outcome_findings(column, cohort.values[:, place], is_event, len(predictors))
    findings += _unused_marks([*targets, *predictors], dictionary)
    findings += [
        Finding(variable=name, kind="binding", message=text) for name, text in binding_warnings(schema)
    ]
    if derived:
        _add_computed(report, derived)
        causes = exclusion_texts(derived.exclusions, derived.definitions)
        left_out = [Finding(variable=None, kind="left_out", message=text) for text in causes]
        findings = [*left_out, *derived.findings, *_once_for_each_code(findings, derived)]
    report["findings"] = limit_findings(findings)
    return report


def _add_computed(report: CohortReport, derived: Derived) -> None:
    report["left_out"] = derived.exclusions | {"no_outcome": report["rows_left_out"]}
    for variable in report["variables"]:
        if entry := derived.computed.get(variable["name"]):
            variable["computed"] = {
                "definition": entry.model_dump(mode="json", include=_DEFINING, exclude_defaults=True),
                "known": report["rows"] - variable["missing"],
                "dropped": derived.dropped[variable["name"]],
            }


def _once_for_each_code(findings: Sequence[Finding], derived: Derived) -> Iterator[Finding]:
    """The findings, without those that repeat one on another window of the same events.

    A rare measurement is no surprise, and `variables` says how often each is known.
    """
    seen = set()
    for each in findings:
        entry = derived.computed.get(each["variable"] or "")
        if not entry or not entry.codes or each["kind"] not in _OF_THE_EVENTS:
            yield each
        elif each["kind"] != "mostly_missing" and (key := (each["kind"], entry.codes)) not in seen:
            seen.add(key)
            yield each


def _variable_report(column: Column, plan: ColumnPlan) -> VariableReport:
    report: VariableReport = {"name": column.name, "kind": "ignored", "missing": column.missing}
    if column.marks:
        report["missing_marks"] = sorted(set(column.marks))
    if plan.role == "predictor" and column.range:
        report["kind"] = "number"
        report["range"] = list(column.range)
    elif plan.role == "predictor":
        report["kind"] = "category"
        report["levels"] = list(column.levels)
        if column.exact:
            report["exact"] = True
        if plan.levels:
            report["pooled"] = plan.levels
    if column.entry.label:
        report["label"] = column.entry.label
    if column.unit:
        report["unit"] = column.unit
    if plan.reason:
        report["reason"] = plan.reason
    return report


def _unused_marks(columns: Sequence[Column], dictionary: Dictionary) -> Iterator[Finding]:
    """Findings on the dictionary's missing codes that match no cell. The first column is the outcome."""
    stated = [(columns[0], dictionary.outcome.missing)]
    with_marks = {name: entry.missing for name, entry in dictionary.variables.items() if entry.missing}
    names = NameLookup([each.name for each in columns] if with_marks else ())
    stated += [
        (columns[place], marks)
        for name, marks in with_marks.items()
        if (place := names.find(name)) is not None
    ]
    for column, marks in stated:
        seen = set(map(level_key, column.marks))
        seen |= {level_key(name) for code, name in column.entry.levels.items() if level_key(code) in seen}
        if unused := [mark for mark in marks if mark.strip() and level_key(mark) not in seen]:
            predicate = f"has no cell with the missing code {listing(unused, 5)}. Check how it is written."
            yield finding(column.name, "unused_missing", predicate)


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
    if (repeats := _repeated_rows(cohort)) > _MAX_REPEATED_SHARE * len(cohort):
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
    # Rows of one group share a fold, so their repeats flatter nothing.
    within_groups = 0 if cohort.group is None else _count_repeats(hashes + cohort.group.astype(np.uint64))
    return _count_repeats(hashes) - within_groups


def _count_repeats(hashes: NDArray[np.uint64]) -> int:
    hashes.sort()
    return int((hashes[1:] == hashes[:-1]).sum())
