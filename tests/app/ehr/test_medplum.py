"""A card has the cohort's own values and risk, with a FHIR server that shares no code with Bedside."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest

import bedside
from tests.app.ehr.hospital import call, only_card, values_of
from tests.app.ehr.provider import Medplum
from tests.app.ehr.resources import SNOMED, bundle, concept
from tests.app.ehr.ward import DICTIONARY, VARIABLES, Ward
from tests.app.web.visitor import Visitor
from tests.deployment import Deployment, body

SUBJECTS = ["s0", "s1"]
STATIN = {"variables": {"statin": {"fhir": {"medication": [f"{SNOMED}|1"]}}}}


@pytest.fixture(scope="module")
def hospital(tmp_path_factory):
    ward = Ward()
    table = bedside.read_cohort(ward.stays, "died", events=ward.table_of_events, dictionary=DICTIONARY).table
    with closing(Medplum()) as medplum:
        medplum.store([each for subject in SUBJECTS for each in ward.resources(subject)])
        settings = {"fhir_servers": medplum.url, "fetch_seconds": 60, "processes": 1}
        with Deployment(tmp_path_factory.mktemp("medplum"), **settings) as deployment:
            api = deployment.serve().admin
            export = "\n".join(
                json.dumps(each) for subject in ward.events for each in ward.resources(subject)
            )
            files = {"file": ward.stays.write_csv(), "events": export}
            data = {"outcome": "died", "dictionary": json.dumps(DICTIONARY)}
            cohort = body(api.post("/v1/cohorts", files=files, data=data), 201)["id"]
            api.publish("ward", api.fit(cohort, "logistic"))
            rows = "statin,died\n" + "yes,no\nno,yes\nno,no\nyes,yes\n" * 10
            api.publish("statin", api.fit(api.upload(rows, "died", STATIN)["id"]))
            services = {each["id"]: each["prefetch"] for each in body(api.get("/cds-services"))["services"]}
            yield SimpleNamespace(ward=ward, table=table, medplum=medplum, api=api, templates=services)


def hook(hospital, subject, page_size=1000, prefetches=True, fetches=True, service="ward", **fields):
    templates = hospital.templates[service]
    given = {
        "context": {"userId": "Practitioner/d1", "patientId": subject},
        "prefetch": hospital.medplum.prefetch(templates, subject, page_size) if prefetches else None,
        "fhirServer": hospital.medplum.base(page_size) if fetches else None,
    }
    return call(hospital.api, service, **given | fields)


def answer_of(hospital, response):
    return body(hospital.api.get(f"/v1/predictions/{only_card(response)['uuid'].replace('-', '')}"))["result"]


def values_in(result):
    return {each["variable"]: each["value"] for each in result["inputs"] if "value" in each}


def cohorts_values(hospital, subject):
    row = hospital.table.filter(subject_id=subject).row(0, named=True)
    return {name: row[name] for name in VARIABLES if row[name] is not None}


@pytest.mark.parametrize("page_size", [1000, 5])
@pytest.mark.parametrize("prefetches", [True, False])
def test_a_card_has_the_cohorts_values_and_risk(hospital, prefetches, page_size):
    for subject in SUBJECTS:
        result = answer_of(hospital, hook(hospital, subject, page_size, prefetches))
        expected = cohorts_values(hospital, subject)
        assert values_in(result) == pytest.approx(expected, abs=1e-6)
        risks = hospital.api.predict("ward", expected)["probabilities"]
        assert result["probabilities"] == pytest.approx(risks, abs=1e-6)


def test_predict_gives_the_same(hospital):
    given = bundle(*hospital.ward.resources("s1"), type="collection")
    made = body(hospital.api.post("/fhir/RiskAssessment/$predict?model=ward", json=given))
    assert values_of(hospital.api, made["id"]) == pytest.approx(cohorts_values(hospital, "s1"), abs=1e-6)


def test_the_card_and_the_sheet_say_what_each_value_is(hospital):
    day = [
        value
        for time, code, value in hospital.ward.events["s0"]
        if code == "Urine" and (hospital.ward.now - time).days < 1
    ]
    response = hook(hospital, "s0")
    detail = only_card(response)["detail"]
    assert (
        f"Urine output: {sum(day)} mL (total of {len(day)} results in the past 24 hours)"
        in detail.replace(",", "")
    )
    assert "(calculated from Urine output " in detail
    urine = next(each for each in answer_of(hospital, response)["inputs"] if each["variable"] == "urine")
    assert (urine["take"], urine["within"], urine["events"]) == ("sum", "24h", len(day))
    with Visitor(hospital.api) as analyst:
        sheet = analyst.get("/services/ward/set-up").text
    assert "Total in the past 24 hours" in sheet
    assert "Age is at least 18" in sheet


def test_a_window_from_a_first_page_alone_is_unknown(hospital):
    response = hook(hospital, "s0", 5, fetches=False)
    assert not {"low", "mean", "urine", "rate", "morphine"} & values_in(answer_of(hospital, response)).keys()
    assert "Urine output: only part" in only_card(response)["detail"]


def test_a_new_key_that_is_absent_leaves_its_variables_unknown(hospital):
    prefetch = hospital.medplum.prefetch(hospital.templates["ward"], "s0", 1000)
    del prefetch["procedures"], prefetch["encounters"]
    response = hook(hospital, "s0", fetches=False, prefetch=prefetch)
    assert not {"ventilated", "mean", "weight"} & values_in(answer_of(hospital, response)).keys()
    assert "Ventilated: the EHR did not send procedures" in only_card(response)["detail"]


def test_a_child_gets_no_card_and_an_unknown_age_is_asked_for(hospital):
    prefetch = hospital.medplum.prefetch(hospital.templates["ward"], "s0", 1000)

    def born(date):
        return hook(
            hospital, "s0", prefetch=prefetch | {"patient": prefetch["patient"] | {"birthDate": date}}
        )

    for age in 5, 16:
        assert body(born(str(hospital.ward.now.year - age))) == {"cards": []}
    card = only_card(born(None))
    assert card["summary"].startswith("No estimate")
    assert "Age is needed to tell whether the model is for this patient: no date of birth" in card["detail"]


def test_refusals_are_worded_by_labels(hospital):
    child, *rest = hospital.ward.resources("s1")
    given = bundle(child | {"birthDate": str(hospital.ward.now.year - 16)}, *rest, type="collection")
    refused = body(hospital.api.post("/fhir/RiskAssessment/$predict?model=ward", json=given), 422)
    assert "Age is at least 18" in refused["issue"][0]["diagnostics"]
    prefetch = hospital.medplum.prefetch(hospital.templates["ward"], "s0", 1000)
    prefetch["observationsUrine"]["entry"][0]["resource"]["valueQuantity"]["value"] = 1e6
    detail = only_card(hook(hospital, "s0", prefetch=prefetch))["detail"]
    assert "- Urine output is " in detail
    assert "accept extreme" not in detail


def test_age_and_sex_alone_give_no_card(hospital):
    hospital.medplum.store(hospital.ward.resources("s9")[:2])
    assert body(hook(hospital, "s9")) == {"cards": []}


def test_a_drug_is_found_by_every_route_and_absent_only_with_access(hospital):
    mixture = {
        "resourceType": "Medication",
        "id": "mix",
        "ingredient": [{"itemCodeableConcept": concept("1", SNOMED)}],
    }
    statement = {
        "resourceType": "MedicationStatement",
        "status": "active",
        "subject": {"reference": "Patient/s1"},
    }
    hospital.medplum.store([mixture, statement | {"medicationReference": {"reference": "Medication/mix"}}])

    def statin(subject, scope=None, **options):
        granted = {"access_token": "t", "scope": scope}
        cards = body(hook(hospital, subject, service="statin", fhirAuthorization=granted, **options))["cards"]
        return values_of(hospital.api, cards[0]["uuid"].replace("-", "")).get("statin") if cards else None

    assert statin("s1") == statin("s1", prefetches=False) == "yes"
    assert statin("s1", fetches=False) is None
    assert statin("s0", "patient/*.read", prefetches=False) == "no"
    assert statin("s0", "patient/Patient.read patient/MedicationRequest.read", prefetches=False) is None
