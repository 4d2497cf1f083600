"""Conditions and medications: present when listed, and absent only when that was shown."""

import pytest

from tests.app.ehr.reading import read, value
from tests.app.ehr.resources import (
    DIABETES,
    SNOMED,
    bundle,
    category,
    cholesterol,
    concept,
    condition,
    outcome,
    schema_of,
    searched,
    withheld,
)

ICD, ATC = "http://hl7.org/fhir/sid/icd-10-cm", "http://www.whocc.no/atc"
OTHER = condition("38341003")
MASKED = {
    "extension": [
        {"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "masked"}
    ]
}
INCLUDED = {"resource": {"resourceType": "Encounter"}, "search": {"mode": "include"}}
WARNED = {"status": "200", "outcome": outcome("warning", "suppressed")}
STATINS = schema_of(category("x", ("no", "yes"), medication=[f"{ATC}|C10AA*"]))


def coded(code):
    return condition() | {"code": code}


def conditions(query, *resources):
    return searched(f"Condition?patient=p1&{query}", *resources)


@pytest.mark.parametrize(
    ("resources", "reason"),
    [
        ([bundle(outcome("warning", "suppressed"), OTHER)], "withheld some entries"),
        ([OTHER, outcome("information", "suppressed")], "withheld some entries"),
        ([bundle(withheld("Genomics"), withheld("Problems"), OTHER)], "of the type 'Problems'"),
        ([bundle(OTHER, meta={"security": [{"code": "REDACTED"}]})], "withheld"),
        ([bundle(OTHER, link=[{"relation": "previous", "url": "earlier"}])], "only part"),
        ([OTHER, coded(MASKED)], "hides"),
        ([OTHER, coded({"coding": [{"system": SNOMED, "_code": MASKED}]})], "hides"),
        ([OTHER, coded({"coding": [{"system": SNOMED, "_code": MASKED}], "text": "Restricted"})], "hides"),
        ([bundle(OTHER, outcome("information", "informational"), total=2)], "only part"),
        ([bundle() | {"total": 2, "entry": [{"resource": OTHER}, INCLUDED]}], "only part"),
        ([bundle() | {"entry": [{"resource": bundle(OTHER), "response": WARNED}]}], "withheld"),
        ([conditions("_page=2", OTHER)], "filtered"),
        ([OTHER, coded(concept("MSK", "http://terminology.hl7.org/CodeSystem/v3-NullFlavor"))], "hides"),
        ([coded({"text": "Type 2 diabetes"})], "no codes of a system"),
        ([coded(concept("E11.9", ICD))], "no codes of a system"),
        ([conditions("category=problem-list-item", OTHER)], "filtered by 'category'"),
        ([conditions("clinical-status=active", OTHER)], "filtered by 'clinical-status'"),
        ([conditions("category=problem-list-item&category=encounter-diagnosis")], "filtered"),
        ([conditions("category=problem-list-item,encounter-diagnosis&onset-date=ge2020")], "filtered"),
        ([searched("Patient/p1/$everything?start=2023", OTHER)], "filtered by 'start'"),
    ],
)
def test_absence_that_was_not_shown_is_unknown(resources, reason):
    assert reason in value("diabetes", *resources, excused=["genomics"])
    assert value("diabetes", *resources, condition()) == "yes"


@pytest.mark.parametrize(
    "resources",
    [
        [conditions("_count=50&_sort=-date")],
        [conditions("_count=10&_page=1&_offset=0&_summary=false", OTHER)],
        [bundle() | {"total": 1, "entry": [{"resource": OTHER}, INCLUDED]}],
        [bundle(outcome("warning", "processing"), OTHER)],
        [bundle(withheld("Genomics"), OTHER)],
        [OTHER, withheld("Labs", "Observation")],
        [OTHER, bundle(outcome("warning", "suppressed"), cholesterol(200))],
        [OTHER, coded({"text": "Bad knee"})],
        [OTHER, coded(MASKED) | {"verificationStatus": concept("entered-in-error")}],
        [conditions("category=problem-list-item,urn:categories|encounter-diagnosis", OTHER)],
        [conditions("category=problem-list-item", OTHER), conditions("category=encounter-diagnosis")],
        [conditions("", OTHER), conditions("clinical-status=resolved")],
        [searched("Patient?_id=p1&_revinclude=Condition:subject", OTHER)],
    ],
)
def test_a_whole_list_shows_absence(resources):
    assert value("diabetes", *resources, excused=["genomics"]) == "no"


def test_entries_that_could_not_be_checked_are_named():
    uncoded = (
        coded({"text": "Bad knee"}),
        coded({"coding": [{"system": "urn:local", "code": "7", "display": "T2DM"}]}),
    )
    assert read(OTHER, *uncoded).remarks[0].endswith("'Bad knee', 'T2DM'")
    assert not read(OTHER).remarks
    assert not read(condition(), *uncoded).remarks


@pytest.mark.parametrize(
    ("bound", "code", "system", "expected"),
    [
        (f"{SNOMED}|{DIABETES}", DIABETES, "urn:oid:2.16.840.1.113883.6.96", "yes"),
        (f"urn:oid:2.16.840.1.113883.6.96|{DIABETES}", DIABETES, SNOMED, "yes"),
        (f"{ICD}|E11.9", "E119", "urn:oid:2.16.840.1.113883.6.90", "yes"),
        (f"{ICD}|E11*", "E11.65", ICD, "yes"),
        (f"{ICD}|E11*", "E11", ICD, "yes"),
        (f"{ICD}|E11.*", "E1165", ICD, "yes"),
        (f"{ICD}|E11*", "E10.11", ICD, "no"),
        (f"{ICD}|E11", "E11.65", ICD, "no"),
    ],
)
def test_codes_match_by_oid_and_by_prefix(bound, code, system, expected):
    schema = schema_of(category("x", ("no", "yes"), condition=[bound]))
    assert value("x", coded(concept(code, system)), schema=schema) == expected


@pytest.mark.parametrize(
    ("kind", "days", "dates", "expected"),
    [
        ("encounter-diagnosis", 90, {"recordedDate": "2009-05-01"}, "no"),
        ("encounter-diagnosis", 90, {"onsetDateTime": "2009"}, "no"),
        ("encounter-diagnosis", 90, {"onsetDateTime": "2009", "recordedDate": "2023-12-01"}, "yes"),
        ("encounter-diagnosis", 90, {"onsetDateTime": "2009", "abatementDateTime": "2023-12-01"}, "yes"),
        ("encounter-diagnosis", 90, {}, "it was diagnosed at a visit whose day is not recorded"),
        ("encounter-diagnosis", None, {"recordedDate": "2009-05-01"}, "yes"),
        ("problem-list-item", 90, {"recordedDate": "2009-05-01"}, "yes"),
    ],
)
def test_the_look_back_applies_to_the_date_of_a_visits_diagnosis(kind, days, dates, expected):
    schema = schema_of(category("x", ("no", "yes"), condition=[f"{SNOMED}|{DIABETES}"], max_age_days=days))
    assert value("x", condition(category=[concept(kind, "urn:kinds")], **dates), schema=schema) == expected


def order(code="C10AA05", **fields):
    usual = {"resourceType": "MedicationRequest", "status": "active", "intent": "order"}
    return usual | ({"medicationCodeableConcept": concept(code, ATC)} if code else {}) | fields


def statement(status, **period):
    return order(resourceType="MedicationStatement", status=status, effectivePeriod=period)


STATIN = {"resourceType": "Medication", "id": "m1", "code": concept("C10AA01", ATC)}
CODED = {"itemCodeableConcept": concept("C10AA01", ATC)}
NAMED = {"itemReference": {"reference": "#m1"}}


def infusion(*drugs):
    """As Oracle Health sends one: only its ingredients have codes."""
    ingredients = [{"itemCodeableConcept": concept("B05BB01", ATC)}, *drugs]
    return {"resourceType": "Medication", "id": "bag", "code": {"text": "IV"}, "ingredient": ingredients}


def test_todays_statuses_show_what_is_not_taken_now():
    for resource in order(status="stopped"), searched("MedicationRequest?patient=p1&status=active"):
        assert value("x", resource, schema=STATINS, as_of=None) == "no"


@pytest.mark.parametrize(
    ("resources", "expected"),
    [
        ([order()], "yes"),
        ([statement("active", start="2020")], "yes"),
        ([statement("completed", start="2020", end="2024-06-01")], "yes"),
        (
            [order(None, medicationReference={"reference": "https://ehr.example/Medication/m1"}), STATIN],
            "yes",
        ),
        ([order(None, medicationReference={"reference": "#m1"}, contained=[STATIN])], "yes"),
        ([order("A10BA02")], "no"),
        ([order(status="stopped")], "on a day that is not recorded"),
        ([order(status="stopped", meta={"lastUpdated": "2023-06-01T00:00:00Z"})], "no"),
        ([statement("active", start="2020") | {"dateAsserted": "2024-02-01"}], "no"),
        ([order(None, medicationReference={"reference": "#bag"}, contained=[infusion(CODED)])], "yes"),
        (
            [order(None, medicationReference={"reference": "#bag"}, contained=[infusion(NAMED), STATIN])],
            "yes",
        ),
        ([order(None, medicationReference={"reference": "#bag"}, contained=[infusion(NAMED)])], "hides"),
        ([order(None, medicationReference={"reference": "#bag"}, contained=[infusion()])], "no"),
        ([order(doNotPerform=True)], "no"),
        ([order(intent="proposal")], "no"),
        ([order(authoredOn="2024-02-01")], "no"),
        ([statement("active", end="2023-06-01")], "no"),
        ([statement("stopped", end="2199-01-01")], "no"),
        ([searched("MedicationRequest?patient=p1&status=active")], "filtered by 'status'"),
        ([searched("MedicationRequest?patient=p1&category=x"), searched("MedicationStatement")], "filtered"),
        ([order(status="on-hold")], "on hold"),
        ([order(None, medicationReference={"reference": "Medication/m2"}), STATIN], "hides"),
        ([searched("MedicationRequest?patient=p1&category=inpatient")], "filtered"),
        ([OTHER], "the full list of medications was not supplied"),
    ],
)
def test_current_medications(resources, expected):
    found = value("x", *resources, schema=STATINS)
    assert found == expected if expected in ("yes", "no") else expected in found
