"""One table's reading, judged against its label. It uses only Bedside's public names."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bedside
from benchmarks.meaning.corpus import Label, Table

METHOD = "logistic"
FOLDS = 5
MAX_EVALUATED_ROWS = 3000
MAX_AUC_GAIN = 0.05
HELD_OUT_SHARE = 0.2


@dataclass
class Verdict:
    """What went wrong with a table. Each list has a line for each miss."""

    table: Table
    # With no question at all; and with questions, but none about the cause.
    flattered: list[str] = field(default_factory=list)
    flattered_beside_questions: list[str] = field(default_factory=list)
    wrong_event: list[str] = field(default_factory=list)
    read_though_unusable: list[str] = field(default_factory=list)
    ungrouped: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    needless: list[str] = field(default_factory=list)
    refused: list[str] = field(default_factory=list)
    refused_for_polarity: list[str] = field(default_factory=list)
    patients_refused: list[str] = field(default_factory=list)
    unmeasured: list[str] = field(default_factory=list)
    findings: int | None = None
    held_out: int = 0


def judge(table: Table, folder: Path) -> Verdict:
    """The verdict on a table that is read with only its outcome, and its time and horizon if it has them.

    If it is refused until its statuses are stated, they are, and the rest is judged on that reading.
    """
    label = table.label
    verdict = Verdict(table)
    path = _written(table.rows, folder / "table.csv")
    try:
        cohort = _read(path, label)
    except bedside.BadInput as refusal:
        if label.unusable:
            return verdict
        try:
            cohort = _read(path, label, **_statuses(label))
        except bedside.BadInput:
            verdict.refused.append(str(refusal))
            return verdict
        says_what_to_state = ("censored" if label.time else "event") in str(refusal)
        misses = verdict.refused_for_polarity if label.ambiguous and says_what_to_state else verdict.refused
        misses.append(str(refusal))

    _judge_report(verdict, cohort.report)
    if not label.unusable:
        for measure in _judge_auc, _judge_held_out:
            try:
                measure(verdict, cohort.report, path)
            except bedside.BadInput as refusal:
                verdict.unmeasured.append(str(refusal))
    return verdict


def _judge_report(verdict: Verdict, report: Any) -> None:
    table = verdict.table
    label = table.label
    asked = _asked_about(table, report)
    verdict.findings = len(report["findings"])

    about_outcome = {label.outcome, label.time}
    right_statuses = _has_right_statuses(report, label)
    if label.unusable and not asked & {*about_outcome, *label.follow_up}:
        verdict.read_though_unusable.append(label.unusable)
    if not right_statuses and not asked & about_outcome:
        verdict.wrong_event.append(f"event {report['event']}, censored {sorted(_censored(report))}")
    if label.patient and report.get("group") != label.patient and label.patient not in asked:
        verdict.ungrouped.append(label.patient)

    used = _kinds_in_use(report)
    verdict.left_out = [name for name in table.predictors if name not in used and name not in asked]

    justified = table.open_to_question | (used.keys() & table.not_predictors)
    if not right_statuses:
        justified |= about_outcome
    for question in report.get("questions", []):
        if not _subjects(table, question) & justified:
            verdict.needless.append(f"{question['kind']}: {question['message']}")


def _judge_auc(verdict: Verdict, report: Any, path: Path) -> None:
    """Compare the default columns and folds with the true ones. Both sides predict the true event."""
    table = verdict.table
    label = table.label
    used = _kinds_in_use(report)
    causes = used.keys() & table.not_predictors
    if label.patient and report.get("group") != label.patient:
        causes.add(label.patient)
    same = used.keys() == set(table.predictors) and report.get("group") == label.patient
    if same or causes & _asked_about(table, report):
        return

    kinds = dict.fromkeys(table.rows.columns.drop([label.outcome, label.time], errors="ignore"), "ignored")
    for name in table.predictors:
        kinds[name] = used.get(name, "number" if table.rows[name].dtype.kind in "if" else "category")
    truth = {"variables": {name: {"kind": kind} for name, kind in kinds.items()}}
    grouping = {"group": label.patient} if label.patient else {"no_group": True}
    true_auc = _auc(_read(path, label, dictionary=truth, **grouping, **_statuses(label)))
    default_auc = _auc(_read(path, label, **_statuses(label)))
    if default_auc - true_auc > MAX_AUC_GAIN:
        misses = verdict.flattered_beside_questions if report.get("questions") else verdict.flattered
        misses.append(f"{default_auc:.2f} for {true_auc:.2f}, with {', '.join(sorted(causes))}")


def _judge_held_out(verdict: Verdict, _report: Any, path: Path) -> None:
    """Fit on most of the patients, and score the others' rows as they come."""
    label = verdict.table.label
    rows = verdict.table.rows
    patients = pd.factorize(rows[label.patient])[0] if label.patient else np.arange(len(rows))
    held_out = (np.random.default_rng(0).random(len(rows)) < HELD_OUT_SHARE)[patients]
    cohort = _read(_written(rows[~held_out], path.with_stem("past")), label, **_statuses(label))
    scored = bedside.fit(cohort, METHOD).predict(_written(rows[held_out], path.with_stem("new")))
    verdict.held_out = len(scored)
    verdict.patients_refused = scored["error"].drop_nulls().to_list()


def _written(rows: pd.DataFrame, path: Path) -> Path:
    rows.to_csv(path, index=False)
    return path


def _read(path: Path, label: Label, **stated: Any) -> bedside.Cohort:
    return bedside.read_cohort(path, label.outcome, time=label.time, horizon=label.horizon, **stated)


def _statuses(label: Label) -> dict[str, str | None]:
    return {"event": label.event, "censored": label.censored}


def _auc(cohort: bedside.Cohort) -> float:
    sample = MAX_EVALUATED_ROWS if cohort.report["rows"] > MAX_EVALUATED_ROWS else None
    study = bedside.evaluate(cohort, METHOD, FOLDS, max_rows=sample, subgroups=[], workers=1)
    return study["methods"][0]["metrics"]["auc"]["value"]


def _kinds_in_use(report: Any) -> dict[str, str]:
    return {entry["name"]: entry["kind"] for entry in report["variables"] if entry["kind"] != "ignored"}


def _censored(report: Any) -> set[str]:
    censored = (report.get("follow_up") or {}).get("censored", [])
    return {censored} if isinstance(censored, str) else set(censored)


def _has_right_statuses(report: Any, label: Label) -> bool:
    right_event = label.event is None or report["event"].casefold() == label.event.casefold()
    return right_event and _censored(report) == {label.censored} - {None}


def _asked_about(table: Table, report: Any) -> set[str]:
    return {name for question in report.get("questions", []) for name in _subjects(table, question)}


def _subjects(table: Table, question: Any) -> set[str]:
    """A question's variable; or, if it has none, the outcome and each column that its message names."""
    if question.get("variable"):
        return {question["variable"]}
    named = {
        name for name in table.rows if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", question["message"])
    }
    return {table.label.outcome, *named}
