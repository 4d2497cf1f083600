"""A made-up patient for the demo's service, shown in the API's documentation."""

from datetime import date, timedelta

from bedside.elements import Element

AS_OF = str(date.today())

_LAST_WEEK = f"{date.today() - timedelta(weeks=1)}T09:30:00Z"


def _concept(code: str) -> Element:
    return {"coding": [{"system": "http://loinc.org", "code": code}]}


def _result(code: str, value: float, unit: str) -> Element:
    quantity = {"value": value, "system": "http://unitsofmeasure.org", "code": unit}
    return {"code": _concept(code), "valueQuantity": quantity}


def _bundle(kind: str, *resources: Element) -> Element:
    return {"resourceType": "Bundle", "type": kind, "entry": [{"resource": each} for each in resources]}


_PATIENT = {
    "resourceType": "Patient",
    "id": "p1",
    "gender": "male",
    "birthDate": f"{date.today().year - 62}-01-01",
}
_OBSERVATION = {
    "resourceType": "Observation",
    "status": "final",
    "subject": {"reference": "Patient/p1"},
    "effectiveDateTime": _LAST_WEEK,
}
_PRESSURE = _OBSERVATION | {
    "id": "bp",
    "code": _concept("85354-9"),
    "component": [_result("8480-6", 148, "mm[Hg]"), _result("8462-4", 92, "mm[Hg]")],
}
_CHOLESTEROL = _OBSERVATION | {"id": "lipids"} | _result("2093-3", 262, "mg/dL")

BUNDLE = _bundle("collection", _PATIENT, _PRESSURE, _CHOLESTEROL)
HOOK_CALL = {
    "hook": "patient-view",
    "hookInstance": "5b0e4c1a-7f0d-4a39-9c52-2f6f1d8e3a77",
    "context": {"userId": "Practitioner/d1", "patientId": "p1"},
    "prefetch": {
        "patient": _PATIENT,
        "observationsSystolicPressure": _bundle("searchset", _PRESSURE),
        "observationsCholesterol": _bundle("searchset", _CHOLESTEROL),
    },
}
FEEDBACK = {
    "feedback": [
        {
            "card": "0665d1f2-a3b4-c5e1-d07c-9a8b6f4e2d10",
            "outcome": "overridden",
            "overrideReason": {"reason": {"code": "known"}},
            "outcomeTimestamp": _LAST_WEEK,
        }
    ]
}
