"""A made-up cohort with bindings, and the calls that an EHR makes about it."""

import random
from datetime import UTC, datetime, timedelta

from tests.app.ehr.resources import (
    CHOLESTEROL,
    DIABETES,
    LOINC,
    SNOMED,
    SYSTOLIC,
    bundle,
    cholesterol,
    condition,
    patient,
    pressure,
)
from tests.deployment import body

PUBLIC_URL = "https://bedside.example/cds"
ORIGIN = "https://ehr.example"
TOKEN = "a-token-for-the-fhir-server"
LAST_WEEK = (datetime.now(UTC) - timedelta(days=7)).date().isoformat()

DICTIONARY = {
    "outcome": {"label": "Stroke", "horizon_days": 30},
    "variables": {
        "sex": {"label": "Sex", "fhir": {"patient": "sex"}},
        "sbp": {
            "label": "Systolic pressure",
            "unit": "mm[Hg]",
            "max": 300,
            "fhir": {"observation": [f"{LOINC}|{SYSTOLIC}"], "max_age_days": 365},
        },
        "chol": {
            "label": "Cholesterol",
            "unit": "mg/dL",
            "fhir": {"observation": [f"{LOINC}|{CHOLESTEROL}"], "max_age_days": None},
        },
        "diabetes": {"label": "Diabetes", "fhir": {"condition": [f"{SNOMED}|{DIABETES}"]}},
        "frail": {"label": "Frailty"},
    },
}
VALUES = {"sex": "male", "sbp": 170, "chol": 240, "diabetes": "yes"}


def table():
    draw, lines = random.Random(0), ["sex,sbp,chol,diabetes,frail,stroke"]
    for _ in range(600):
        sbp, diabetes, frail = draw.randint(100, 190), draw.choice(["no", "yes"]), draw.choice(["no", "yes"])
        stroke = "yes" if draw.random() < 0.05 + 0.4 * (sbp > 150) + 0.3 * (diabetes == "yes") else "no"
        lines.append(
            f"{draw.choice(['female', 'male'])},{sbp},{draw.randint(140, 300)},{diabetes},{frail},{stroke}"
        )
    return "\n".join(lines)


def prefetch(without=(), **changes):
    whole = {
        "patient": patient(),
        "conditions": bundle(condition()),
        "observationsSbp": bundle(pressure(170, LAST_WEEK)),
        "observationsChol": bundle(cholesterol(240)),
    }
    return {key: value for key, value in (whole | changes).items() if key not in without}


def hook_call(**fields):
    return {
        "hook": "patient-view",
        "hookInstance": "0b8f6c1e-52a4-4c55-8a0e-1d2f3a4b5c6d",
        "context": {"userId": "Practitioner/d1", "patientId": "p1"},
        "fhirAuthorization": {"access_token": TOKEN, "token_type": "Bearer"},
        "prefetch": prefetch(),
    } | fields


def call(api, service="stroke", **fields):
    return api.post(f"/cds-services/{service}", json=hook_call(**fields))


def only_card(response):
    (card,) = body(response)["cards"]
    return card


def scored_values(api, response):
    """The values behind a card, from the prediction that it links to."""
    link = only_card(response)["links"][0]["url"]
    return values_of(api, link.removeprefix(f"{PUBLIC_URL}/predictions/"))


def values_of(api, prediction):
    inputs = body(api.get(f"/v1/predictions/{prediction}"))["result"]["inputs"]
    return {given["variable"]: given["value"] for given in inputs if "value" in given}


def assert_nothing_empty(node):
    assert node not in (None, "", [], {})
    for inner in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        assert_nothing_empty(inner)
