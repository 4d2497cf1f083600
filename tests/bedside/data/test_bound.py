import pytest
from pydantic import ValidationError

from app.ehr.reading.queries import queries_for
from app.ehr.set_up import set_up_sheet, topic_code
from bedside.data.bindings import FhirBinding
from bedside.data.bound import (
    binding_warnings,
    bound_variables,
    check_bindings,
    with_default_look_back,
    with_look_backs_of,
)
from bedside.data.dictionary import Dictionary
from bedside.data.schema import Variable
from bedside.errors import BadInput
from models.services import Listing, ServiceVersion
from tests.app.ehr.resources import CHOLESTEROL, LOINC, SCHEMA, category, number, schema_of

CODE = ["http://example.org|a"]


@pytest.mark.parametrize(
    ("binding", "cause"),
    [
        ({}, "exactly one"),
        ({"observation": CODE, "patient": "age"}, "exactly one"),
        ({"observation": ["8480-6"]}, "system|code"),
        ({"observation": ["LOINC|8480-6"]}, "system|code"),
        ({"observation": CODE, "values": {"a": "b"}}, "system|code"),
        ({"observation": CODE, "max_age_days": 0}, "greater than 0"),
        ({"observation": CODE, "present": "yes"}, "present goes with condition"),
        ({"patient": "age", "max_age_days": 30}, "max_age_days goes with observation or condition"),
        ({"patient": "sex", "values": {"woman": "0"}}, "female, male"),
    ],
)
def test_a_binding_must_make_sense(binding, cause):
    with pytest.raises(ValidationError) as raised:
        FhirBinding(**binding)
    assert cause in raised.value.errors()[0]["msg"]


@pytest.mark.parametrize(
    ("variable", "cause"),
    [
        (number("x", "mg per dl", CHOLESTEROL), "'mg per dl' is not one"),
        (number("x", "kg", patient="age"), "gives an age"),
        (number("x", None, patient="sex"), "the column is a number"),
        (number("x", None, condition=CODE), "the column is a number"),
        (number("x", "mg/dL", observation=[f"{LOINC}|3094-0", f"{LOINC}|3091-6"]), "different substances"),
        (category("x", ("0", "1"), patient="sex"), "cannot tell the sexes"),
        (category("x", ("old", "young"), patient="age"), "gives a number"),
        (category("x", ("high", "low"), observation=[f"{LOINC}|{CHOLESTEROL}"]), "gives a number"),
        (number("x", "1", "20*"), "whole codes"),
        (category("x", ("no", "yes"), condition=["urn:icd|E*1"]), "misplaced"),
        (category("x", ("no", "yes"), medication=["urn:atc|*"]), "misplaced"),
        (category("x", ("no", "yes"), condition=["http://snomed.info/sct|440*"]), "serial numbers"),
        (category("x", ("1", "2"), condition=CODE), 'needs "present"'),
        (category("x", ("no", "yes"), condition=CODE, present="ja"), "names the level 'ja'"),
        (category("x", ("no", "yes"), condition=CODE, present="no", absent="No"), "different levels"),
    ],
)
def test_a_binding_must_suit_its_variable(variable, cause):
    with pytest.raises(BadInput) as raised:
        check_bindings(schema_of(variable))
    (fault,) = raised.value.faults
    assert cause in fault.message
    assert fault.field == "dictionary.variables.x.fhir"


def test_plain_levels_need_no_spelling_out():
    schema = schema_of(
        category("a", ("0", "1"), condition=CODE),
        category("b", ("Female", "Male"), patient="sex"),
        category("c", ("0", "1"), patient="sex", values={"female": 1, "male": "0.0"}),
        number("d", "ng/mL", "1-8"),
        category("e", ("1", "2"), condition=CODE, present=2),
    )
    check_bindings(schema)
    assert [bound.levels for bound in bound_variables(schema)] == [
        {"present": "1", "absent": "0"},
        {"female": "Female", "male": "Male"},
        {"female": "1", "male": "0"},
        {},
        {"present": "2", "absent": "1"},
    ]


def test_a_measurement_with_no_unit_is_accepted_with_a_warning():
    schema = schema_of(number("lipids", None, CHOLESTEROL), number("pressure", None, "8480-6"))
    check_bindings(schema)
    assert [name for name, _ in binding_warnings(schema)] == ["lipids"]


@pytest.mark.parametrize(
    ("variable", "days"),
    [
        (number("x", "mg/dL", CHOLESTEROL), 365),
        (category("x", ("0", "1", "2"), observation=CODE), 365),
        (number("x", "mg/dL", CHOLESTEROL, max_age_days=None), None),
        (number("x", "mg/dL", CHOLESTEROL, max_age_days=7), 7),
        (number("x", "cm", "8302-2"), None),
        (category("x", ("current", "never", "past"), observation=CODE), None),
        (category("x", ("no", "yes"), condition=CODE), None),
    ],
)
def test_only_a_measurement_that_states_no_look_back_gets_a_year(variable, days):
    written = Variable.model_validate(variable.model_dump(exclude_defaults=True))
    assert with_default_look_back(written).fhir.max_age_days == days


def test_a_stored_binding_keeps_its_look_back_when_its_dictionary_is_read_again():
    stored = number("x", "mg/dL", CHOLESTEROL)
    entry = with_look_backs_of(
        schema_of(stored), Dictionary(variables={"X": {"fhir": stored.fhir}})
    ).variables["X"]
    assert (
        with_default_look_back(Variable(name="x", kind="number", fhir=entry.fhir)).fhir.max_age_days is None
    )


def test_templates_ask_for_whole_pages_and_for_the_pressure_panel():
    templates = {query.key: query.template for query in queries_for(bound_variables(SCHEMA))}
    assert templates["patient"] == "Patient/{{context.patientId}}"
    assert templates["conditions"] == "Condition?patient={{context.patientId}}"
    assert templates["observationsSystolic"] == (
        "Observation?patient={{context.patientId}}&code=http://loinc.org|8480-6,"
        "http://loinc.org|85354-9,http://loinc.org|55284-4&_sort=-date&_count=200"
    )


def test_names_codes_and_ids_stay_text_in_a_query():
    schema = schema_of(*(number(name, "1", observation=["urn:x|a,b&c"]) for name in ("a b", "a_b", "é")))
    queries = queries_for(bound_variables(schema))
    assert len({query.key for query in queries}) == 4
    assert queries[1].address("1&x=2").startswith("Observation?patient=1%26x%3D2&code=urn:x%7Ca%5C%2Cb%26c&")


def test_the_set_up_sheet():
    service = ServiceVersion(
        name="icu-30",
        model="m",
        cohort="c",
        version=3,
        listing=Listing(warn_above=0.5),
        published_at=0,
        published_by=None,
    )
    sheet = set_up_sheet(service, SCHEMA, "https://cds.example")
    assert sheet.hook_url == "https://cds.example/cds-services/icu-30"
    assert (sheet.silent_below, sheet.warn_above) == (None, 0.5)
    assert sheet.inputs[2][3:6] == (
        ("http://loinc.org|8480-6",),
        "mm[Hg]",
        "Latest, in the past 365 days",
    )
    assert sheet.inputs[4].rule == "Latest, however old"
    assert "match exactly" in sheet.notes[0]
    assert sheet.topic_codes["estimate"] != topic_code("icu30", "estimate")
    assert set_up_sheet(service, schema_of(Variable(name="x", kind="number")), "") is None


@pytest.mark.parametrize("exclude_defaults", [False, True])
@pytest.mark.parametrize(
    ("stated", "days"), [({}, 365), ({"max_age_days": None}, None), ({"max_age_days": 7}, 7)]
)
def test_a_look_back_means_the_same_once_written_and_read(stated, days, exclude_defaults):
    written = number("x", "mg/dL", CHOLESTEROL, **stated).model_dump_json(exclude_defaults=exclude_defaults)
    assert with_default_look_back(Variable.model_validate_json(written)).fhir.max_age_days == days
