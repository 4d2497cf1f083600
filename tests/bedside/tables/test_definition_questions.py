"""A binding that would give a card another value than the column held is asked about."""

import numpy as np
import polars as pl
import pytest

from bedside.tables.cohort_reading import CohortReading, apply_choice
from bedside.tables.cohorts import load_cohort
from bedside.tables.dictionaries import draft_dictionary

RANDOM = np.random.default_rng(0)
TABLE = pl.DataFrame({"a": RANDOM.normal(90, 9, 200), "b": RANDOM.normal(90, 9, 200), "died": [0, 1] * 100})


def bound(code="9187-6", **entry):
    return {"unit": "mL", "fhir": {"observation": [f"http://loinc.org|{code}"]}} | entry


def reading_of(**variables):
    return CohortReading.of(outcome="died", dictionary={"variables": variables})


def asked(reading):
    return [each for each in load_cohort(TABLE, reading).report["questions"] if each["kind"] == "definition"]


@pytest.mark.parametrize(
    "label", ["Total urine in 24 h", "Worst pressure", "sbp_min", "MaxHR", "Mean pulse", "Peak lactate"]
)
def test_a_name_that_says_more_than_the_latest_is_a_question(label):
    assert [each["variable"] for each in asked(reading_of(a=bound(label=label)))] == ["a"]
    assert not asked(reading_of(a=bound(label=label, take="last")))
    assert not asked(reading_of(a={"label": label}))


@pytest.mark.parametrize(
    "label",
    [
        "Total cholesterol",
        "Bilirubin, total",
        "Mean arterial pressure",
        "Platelet count",
        "Peak flow",
        "Pulse (/min)",
        "eGFR mL/min",
        "Mean corpuscular volume",
        "Apgar at 5 min",
        "GCS total",
        "High-density lipoprotein",
    ],
)
def test_a_single_result_with_such_a_word_is_not(label):
    assert not asked(reading_of(a=bound(label=label)))


def test_two_variables_with_one_definition_are_a_question():
    (question,) = asked(reading_of(a=bound(), b=bound()))
    assert "the same definition as 'a'" in question["message"]
    assert not asked(reading_of(a=bound(), b=bound("1-1")))
    assert not asked(reading_of(a=bound(), b=bound(take="min", within="24h")))


@pytest.mark.parametrize(
    "variables", [{"a": bound(label="Total urine in 24 h")}, {"a": bound(), "b": bound()}]
)
def test_each_choice_settles_it_and_a_written_plan_keeps_it_open(variables):
    reading = reading_of(**variables)
    (question,) = asked(reading)
    for choice in question["choices"]:
        assert not asked(apply_choice(reading, choice))
    draft = draft_dictionary(load_cohort(TABLE, reading).report, reading.dictionary).model_dump(
        exclude_unset=True
    )
    assert asked(reading_of(**draft["variables"]))
    assert not asked(
        reading_of(**{name: each | {"unsure": False} for name, each in draft["variables"].items()})
    )


def test_the_choices_offer_what_the_name_says():
    (question,) = asked(reading_of(a=bound(label="Total urine in 24 h")))
    assert question["choices"][1]["label"] == "It is the total in the past 24 hours"
