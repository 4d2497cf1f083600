"""A hook call about a made-up patient, for trying out one service."""

import json
import shlex
from collections.abc import Sequence
from datetime import date, timedelta

from app.ehr.reading.queries import ENCOUNTERS, Query
from bedside.data import DAYS_PER_UNIT, BoundVariable, canonical_unit, level_number
from bedside.elements import Element
from bedside.fhir import BIRTH_SEX

_MAX_RESULTS = 2


def example_command(url: str, queries: Sequence[Query]) -> str:
    """A command that calls the hook, for a POSIX shell with a key in $KEY."""
    # A null says that the search found nothing.
    prefetch: Element = dict.fromkeys(query.key for query in queries)
    prefetch["patient"] = _patient(queries[0].variables)
    results = [query for query in queries if query.resource_type == "Observation"]
    for place, query in enumerate(results):
        if place < _MAX_RESULTS or any(bound.variable.required for bound in query.variables):
            prefetch[query.key] = _found(_observation(query.variables[0]))
    if ENCOUNTERS in prefetch:
        period = {"start": str(date.today() - timedelta(days=1))}
        prefetch[ENCOUNTERS] = _found(
            {"resourceType": "Encounter", "status": "in-progress", "period": period}
        )
    call = {
        "hook": "patient-view",
        "hookInstance": "5b0e4c1a-7f0d-4a39-9c52-2f6f1d8e3a77",
        "context": {"userId": "Practitioner/example", "patientId": "example"},
        "prefetch": prefetch,
    }
    headers = """-H "Authorization: Bearer $KEY" -H 'Content-Type: application/json'"""
    return f"curl -sS {shlex.quote(url)} \\\n  {headers} \\\n  -d {shlex.quote(json.dumps(call))}"


def _found(resource: Element) -> Element:
    return {"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": resource}]}


def _patient(variables: Sequence[BoundVariable]) -> Element:
    patient: Element = {"resourceType": "Patient", "id": "example"}
    for bound in variables:
        if bound.binding.patient == "age":
            unit = next(
                days
                for name, days in DAYS_PER_UNIT.items()
                if name == canonical_unit(bound.variable.unit or "a")
            )
            patient["birthDate"] = str(date.today() - timedelta((int(_typical(bound)) + 0.5) * unit))
        elif bound.binding.patient == "sex":
            patient["gender"] = next(iter(bound.levels))
        elif bound.binding.patient == "birth_sex":
            patient["extension"] = [{"url": BIRTH_SEX, "valueCode": "F"}]
    return patient


def _observation(bound: BoundVariable) -> Element:
    observation = {
        "resourceType": "Observation",
        "status": "final",
        "subject": {"reference": "Patient/example"},
        "effectiveDateTime": str(date.today()),
        "code": _concept(bound.binding.observation[0]),
    }
    if bound.binding.values:
        return observation | {"valueCodeableConcept": _concept(next(iter(bound.binding.values)))}
    if bound.variable.kind == "category":
        return observation | {"valueString": bound.variable.levels[0]}
    return observation | {"valueQuantity": {"value": _typical(bound), "unit": bound.unit or "1"}}


def _concept(written: str) -> Element:
    system, _, code = written.partition("|")
    return {"coding": [{"system": system, "code": code}]}


def _typical(bound: BoundVariable) -> float:
    if bound.variable.levels:
        return level_number(bound.variable.levels[0])
    low, high = bound.variable.shown_usual or (0, 0)
    return float(f"{(low + high) / 2:.4g}")
