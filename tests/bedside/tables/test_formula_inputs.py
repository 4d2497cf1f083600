"""A model keeps the levels of its formulas' inputs, so no input may name patients."""

import numpy as np
import polars as pl
import pytest

from bedside.errors import BadInput
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.cohorts import load_cohort

ROWS = 120
AGES = np.random.default_rng(0).normal(60, 10, ROWS)


def cohort_with(name, cells, eligible, entry):
    table = pl.DataFrame({name: cells, "age": AGES, "died": [0, 1] * (ROWS // 2)})
    dictionary = {"variables": {name: entry}, "outcome": {"eligible": eligible}}
    return load_cohort(table, CohortReading.of(outcome="died", dictionary=dictionary))


@pytest.mark.parametrize("entry", [{}, {"kind": "ignored"}])
@pytest.mark.parametrize(
    ("name", "cells", "eligible"),
    [
        ("mrn", [f"M{row:04}" for row in range(ROWS)], "mrn <> 'M0003'"),
        ("token", [f"M{row:04}" for row in range(ROWS)], "token <> 'M0003'"),
        ("patient_id", [7000 + 7 * row for row in range(ROWS)], "patient_id <> 7007"),
    ],
)
def test_a_rule_may_not_name_patients(name, cells, eligible, entry):
    with pytest.raises(BadInput, match=f"'{name}' is an id"):
        cohort_with(name, cells, eligible, entry)


@pytest.mark.parametrize("entry", [{}, {"kind": "ignored"}])
@pytest.mark.parametrize(
    ("name", "cells", "eligible"),
    [
        ("study_id", ["A", "B", "C", "D"] * (ROWS // 4), "study_id <> 'A'"),
        ("hospital_id", [f"H{row // 3:02}" for row in range(ROWS)], "hospital_id <> 'H03'"),
        ("patient_class", ["in", "in", "out"] * (ROWS // 3), "patient_class = 'in'"),
    ],
)
def test_a_rule_may_name_studies_sites_and_kinds_of_patient(name, cells, eligible, entry):
    cohort = cohort_with(name, cells, eligible, entry)
    assert name in cohort.schema.with_inputs.columns
    assert len(cohort) < ROWS
