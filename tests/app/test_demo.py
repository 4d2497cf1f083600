from collections import Counter

from app import demo
from app.demo import liver
from bedside import read_cohort
from bedside.data.patient_check import PatientCheck
from bedside.tables.dictionaries import read_dictionary
from tests.tables import cells_of


def test_the_demo_reads_cleanly_and_its_patient_is_ordinary():
    dictionary = read_dictionary(demo.DICTIONARY.read_bytes())
    cohort = read_cohort(demo.COHORT, demo.OUTCOME, dictionary=dictionary)
    report = cohort.report
    assert report["classes"] == {"no": 160, "yes": 137}
    assert [finding["kind"] for finding in report["findings"]] == ["few_events"]
    assert Counter(cells_of(cohort, "sex")) == {"male": 201, "female": 96}
    assert not cohort.ranges.is_extreme(PatientCheck(cohort.schema).check(demo.PATIENT)).any()


def test_the_timed_demo_has_two_competing_events_and_an_ordinary_patient():
    dictionary = read_dictionary(liver.DICTIONARY.read_bytes())
    cohort = read_cohort(
        liver.COHORT, "status", event="death", time="years", horizon=5, dictionary=dictionary
    )
    statuses = dict(zip(cohort.schema.outcome.statuses, cohort.class_counts, strict=True))
    assert statuses == {"death": 161, "transplant": 25, "censored": 232}
    assert len(cohort.schema.variables) == 13
    assert not cohort.ranges.is_extreme(PatientCheck(cohort.schema).check(liver.PATIENT)).any()
