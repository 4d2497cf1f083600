"""Correcting how a table was read: its kinds, labels, units and event."""

from collections.abc import Mapping
from typing import Any

from anyio import to_thread
from fastapi import Response

from app.api.routing import Id
from app.auth import Call
from app.service.access.callers import Role
from app.web.columns import Browsed
from app.web.forms import Form
from app.web.rendering import page
from app.web.routing import Posted, go_to, page_router
from bedside.cells import fold
from bedside.dictionary import Dictionary, OutcomeEntry, VariableEntry
from bedside.tables.dictionaries import entries_for
from bedside.tables.report import CohortReport, VariableReport
from bedside.wording import number_text

router = page_router(Role.MODEL)


@router.get("/cohorts/{id}/dictionary")
def show_dictionary(call: Call, id: Id, browsing: Browsed) -> Response:
    return _dictionary_page(call, id, browsing, Form())


@router.post("/cohorts/{id}/dictionary")
async def correct_dictionary(call: Call, id: Id, browsing: Browsed, form: Posted) -> Response:
    cohorts = call.bedside.cohorts
    _, report = await to_thread.run_sync(cohorts.read, id, call.caller)
    earlier = await to_thread.run_sync(cohorts.dictionary, id, call.caller)
    dictionary = await to_thread.run_sync(_corrected, earlier, report, form)
    event = form.text("event") or report["event"]
    if not form.faults:
        if dictionary == earlier and event == report["event"]:
            return go_to(f"/cohorts/{id}")
        with form.catching():
            return go_to(f"/cohorts/{(await cohorts.revise(id, dictionary, event, call.caller)).id}")
    return await to_thread.run_sync(_dictionary_page, call, id, browsing, form)


def _dictionary_page(call: Call, id: str, browsing: Browsed, form: Form) -> Response:
    cohort, report = call.bedside.cohorts.read(id, call.caller)
    dictionary = call.bedside.cohorts.dictionary(id, call.caller)
    window, entries = browsing.window(report["variables"]), _entries(dictionary, report)
    stored = {f"outcome:{part}": str(value or "") for part, value in dictionary.outcome}
    for variable in window.variables:
        cells = _cells(variable, entries[variable["name"]])
        stored |= {_field(variable, part): text for part, text in cells.items()}
    form.values = stored | {"event": report["event"]} | form.values
    return page(call, "dictionary.html", form=form, cohort=cohort, report=report, columns=window)


def _entries(dictionary: Dictionary, report: CohortReport) -> dict[str, VariableEntry]:
    names = [report["outcome"], *(variable["name"] for variable in report["variables"])]
    return dict(zip(names, entries_for(names, dictionary), strict=True))


def _field(variable: VariableReport, part: str) -> str:
    return f"column:{variable['name']}:{part}"


def _cells(variable: VariableReport, entry: VariableEntry) -> dict[str, str]:
    """A column's row of the form, as it stands."""
    return {
        "label": entry.label or "",
        "kind": variable["kind"],
        "unit": entry.unit or "",
        "min": "" if entry.min is None else number_text(entry.min),
        "max": "" if entry.max is None else number_text(entry.max),
        "missing": "; ".join(entry.missing),
    }


def _corrected(earlier: Dictionary, report: CohortReport, form: Form) -> Dictionary:
    """Only a cell that was changed is written, so bindings, other pages and what was inferred all stay."""
    outcome, variables = earlier.outcome, dict(earlier.variables)
    with form.catching("outcome:"):
        stated = {part: text or None for part, text in form.section("outcome:").items()}
        outcome = OutcomeEntry.model_validate(dict(outcome) | stated)
    # The dictionary may spell a name in another case than the file does.
    keys, entries = {fold(name): name for name in variables}, _entries(earlier, report)
    for variable in report["variables"]:
        name, entry = variable["name"], entries[variable["name"]]
        if _field(variable, "kind") not in form.values:
            continue
        changes: dict[str, Any] = {}
        with form.catching():
            changes = _changes(form, variable, _cells(variable, entry))
        if changes:
            with form.catching(_field(variable, "")):
                variables[keys.get(fold(name), name)] = VariableEntry.model_validate(dict(entry) | changes)
            # A fault of the whole row can only be that its limits are out of order.
            if form.faults.pop(_field(variable, ""), None):
                form.faults[_field(variable, "min")] = f"The lowest value of {name} is above its highest."
    return Dictionary(outcome=outcome, variables=variables)


def _changes(form: Form, variable: VariableReport, before: Mapping[str, str]) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    for part, earlier in before.items():
        field = _field(variable, part)
        text = form.text(field)
        if field not in form.values or text == earlier.strip():
            continue
        if part == "missing":
            changes[part] = [mark.strip() for mark in text.split(";") if mark.strip()]
        else:
            changes[part] = form.number(field) if part in ("min", "max") else text or None
    return changes
