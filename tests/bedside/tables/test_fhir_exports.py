"""FHIR resources as a cohort's events."""

import gzip
import json
import random
import tracemalloc

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import bedside
from bedside.errors import BadInput
from bedside.tables import CohortReading, CohortSample, read_sample
from tests.app.ehr.resources import DIABETES, LOINC, SNOMED, cholesterol, concept, condition, patient
from tests.app.ehr.ward import DICTIONARY, Ward

pytestmark = pytest.mark.filterwarnings("ignore::bedside.errors.ReadingWarning")


def written(path, resources):
    text = "".join(json.dumps(each) + "\n" for each in resources).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


@pytest.fixture(scope="module")
def ward():
    return Ward()


def everyone(ward):
    resources = [each for subject in ward.events for each in ward.resources(subject)]
    random.Random(0).shuffle(resources)
    return resources


def test_an_export_gives_the_cohort_and_the_risks_that_a_table_of_the_same_events_gives(ward, tmp_path):
    resources = everyone(ward)
    # The files overlap, as two exports may.
    files = [written(tmp_path / "a", resources[:4000]), written(tmp_path / "b.gz", resources[3000:])]
    from_table = bedside.read_cohort(ward.stays, "died", events=ward.table_of_events, dictionary=DICTIONARY)
    from_fhir = bedside.read_cohort(ward.stays, "died", events=files, dictionary=DICTIONARY)
    assert_frame_equal(from_fhir.table, from_table.table)
    model = bedside.fit(from_table, "logistic")
    patients = ward.stays.drop("died")
    assert_frame_equal(
        model.predict(patients, events=files), model.predict(patients, events=ward.table_of_events)
    )


def test_a_type_of_resource_that_was_not_exported_is_unknown_and_not_none(ward, tmp_path):
    file = written(tmp_path / "a", [each for each in everyone(ward) if each["resourceType"] != "Procedure"])
    cohort = bedside.read_cohort(ward.stays, "died", events=file, dictionary=DICTIONARY)
    assert "ventilated" not in cohort.schema.columns
    assert "'ventilated' is unknown, as the files hold no Procedure" in str(cohort.report)


def test_with_no_dictionary_variables_are_drafted_from_the_codes(ward, tmp_path):
    file = written(tmp_path / "a", everyone(ward))
    cohort = bedside.read_cohort(ward.stays, "died", events=file)
    assert (f"{LOINC}|8867-4",) in {variable.codes for variable in cohort.schema.variables}
    assert bedside.fit(cohort, "logistic").predict(ward.stays, events=file)["error"].is_null().all()


STATES = {
    "variables": {
        "age": {"unit": "a", "fhir": {"patient": "age"}},
        "sex": {"fhir": {"patient": "sex"}},
        "diabetes": {"fhir": {"condition": [f"{SNOMED}|{DIABETES}"]}},
        "statin": {"fhir": {"medication": [f"{SNOMED}|1"]}},
        "chol": {"unit": "mg/dL", "fhir": {"observation": [f"{LOINC}|2093-3"]}},
    }
}
YEARS = [2020, 2021, 2022, 2023]


def history(subject, number):
    about = {"subject": {"reference": f"Patient/{subject}"}}
    course = {"start": "2020-07-01", "end": "2021-07-01"}
    statement = {"resourceType": "MedicationStatement", "status": "completed", "effectivePeriod": course}
    return [
        patient(id=subject, birthDate=f"{1960 + number}-04-02", gender=["male", "female"][number % 2]),
        condition(onsetDateTime="2019", recordedDate="2021-09-01", **about),
        statement | about | {"medicationReference": {"reference": "Medication/m"}},
        cholesterol(200 + number, "2020-05-01T00:00:00Z", **about),
        cholesterol(2.5, "2021-05-31T00:00:00Z", "g/L", issued="2021-06-02T00:00:00Z", **about),
    ]


def visits(zone="Z"):
    rows = [(f"p{n}", f"{year}-06-01T00:00:00{zone}", (n + year) % 2) for n in range(12) for year in YEARS]
    return pl.DataFrame(rows, ["subject_id", "prediction_time", "died"], orient="row")


def histories():
    drug = {"resourceType": "Medication", "id": "m", "code": concept("1", SNOMED)}
    return [*(each for number in range(12) for each in history(f"p{number}", number)), drug]


def test_each_row_is_read_as_of_its_own_moment(tmp_path):
    file = written(tmp_path / "a", histories())
    cohort = bedside.read_cohort(visits(), "died", events=file, dictionary=STATES)
    assert cohort.table.select(list(STATES["variables"])).head(4).rows() == [
        (60, "male", "no", "no", 200),
        (61, "male", "no", "yes", None),
        (62, "male", "yes", "no", None),
        (63, "male", "yes", "no", None),
    ]
    model = bedside.fit(cohort, "logistic")
    from_values = model.predict(cohort.table.select(list(STATES["variables"])))
    assert model.predict(visits(), events=file).select(from_values.columns).equals(from_values)


@pytest.mark.parametrize("has_table", [False, True])
def test_a_preview_gives_the_cohorts_values_by_bindings_that_came_after_the_upload(tmp_path, has_table):
    twice = {"coding": [{"system": LOINC, "code": code} for code in ("2093-3", "14647-2")]}
    resources = [each | {"code": twice} if "valueQuantity" in each else each for each in histories()]
    others = {"resourceType": "Procedure", "status": "completed", "subject": {"reference": "Patient/x"}}
    events = [written(tmp_path / "a", [*resources, others])]
    ever = {"within": "ever"}
    variables = STATES["variables"] | {
        "tests": ever | {"take": "count", "fhir": {"observation": [f"{LOINC}|2093-3", f"{LOINC}|14647-2"]}},
        "operated": ever | {"take": "any", "fhir": {"procedure": [f"{SNOMED}|2"]}},
    }
    expected = {
        "age": [60, 61, 62],
        "sex": ["male"] * 3,
        "diabetes": ["no", "no", "yes"],
        "statin": ["no", "yes", "no"],
        "chol": [200, None, None],
        "tests": [1, 1, 2],
        "operated": ["no"] * 3,
    }
    if has_table:
        events.append(tmp_path / "b.csv")
        events[1].write_text("subject_id,time,code,text_value\np0,2021-01-01T00:00:00Z,Smoker,past\n")
        variables["smoker"] = {"codes": ["Smoker"]}
        expected["smoker"] = [None, "past", "past"]
    stored = read_sample(visits(), CohortReading(outcome="died"), events).to_arrays()
    sample = CohortSample.from_arrays(stored)
    values = sample.preview(
        CohortReading(outcome="died", dictionary={"variables": variables})
    ).computed.derived
    assert {name: [values[name].at(row) for row in range(3)] for name in variables} == expected
    codes = {each.code: each.subjects for each in sample.codes()}
    assert (codes[f"{SNOMED}|1"], "Smoker" in codes) == (12, has_table)


def test_memory_does_not_grow_with_what_is_not_used(tmp_path):
    def peak(lines):
        other = [cholesterol(n, id=str(n), subject={"reference": f"Patient/x{n}"}) for n in range(lines)]
        unused = [condition(str(n % 50), id=str(n)) for n in range(lines)]
        file = written(tmp_path / "a", [*histories(), *other, *unused])
        tracemalloc.start()
        try:
            bedside.read_cohort(visits(), "died", events=file, dictionary=STATES)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(10)
    assert peak(2000) < peak(200) + 50_000


@pytest.mark.parametrize(
    ("ending", "zone", "cause"),
    [
        ('{"resourceType": "Pat', "Z", "Line 62 is not JSON"),
        ("[]", "Z", "no resourceType"),
        ("", "", "time zone"),
    ],
)
def test_a_fault_is_named(tmp_path, ending, zone, cause):
    file = written(tmp_path / "a", histories())
    file.write_text(file.read_text() + ending)
    with pytest.raises(BadInput, match=cause):
        bedside.read_cohort(visits(zone), "died", events=file, dictionary=STATES)
