"""The other ways in which a patient's value may be written, each beside the nearest that is refused."""

from datetime import timedelta
from math import isnan

import numpy as np
import polars as pl
import pytest

from bedside.data.patient_check import VariableCheck
from bedside.data.schema import Outcome, Schema, Variable
from bedside.errors import Fault
from bedside.tables.patients import read_patients

REFUSED = "refused"
WHOLE = {"range": (200, 3200), "usual": (250.5, 3000.2)}


def read(variable, value):
    """The value as one patient's, which must also be how a file's cell is read."""
    alone = VariableCheck(variable).read(value, False)
    schema = Schema(outcome=Outcome(name="died", classes=("no", "yes"), event="yes"), variables=(variable,))
    file = read_patients(pl.DataFrame({"bed": [1], "x": [value]}), schema)
    assert bool(file.errors[0]) == isinstance(alone, Fault)
    if isinstance(alone, Fault):
        return REFUSED
    np.testing.assert_equal(file.values[0, 0], alone)
    return None if isnan(alone) else variable.levels[int(alone)] if variable.levels else alone


@pytest.mark.parametrize(
    ("levels", "value", "expected"),
    [
        ("False True", 1, "True"),
        ("false true", 0.0, "false"),
        ("false true", "t", "true"),
        ("0 1", True, "1"),
        ("0 1", "F", REFUSED),
        ("1 2", True, REFUSED),
        ("no yes", 1, REFUSED),
        ("no unknown yes", "Y", "yes"),
        ("no never yes", "N", REFUSED),
        ("female male", "F", "female"),
        ("Female Male Other", "m", "Male"),
        ("F M", "female", "F"),
        ("female male mixed", "M", REFUSED),
        ("hombre mujer", "M", REFUSED),
        ("mild severe", "M", REFUSED),
        ("left right", "L", "left"),
        ("K Na", "Na", "Na"),
        ("K Na", "NA", None),
        ("Cl K", "Na", None),
        ("0.1 0.3", float(np.float32(0.1)), "0.1"),
        ("0.10000000149011612 0.5", 0.1, "0.10000000149011612"),
        ("0.1 0.3", 0.1000001, REFUSED),
    ],
)
def test_a_level(levels, value, expected):
    assert read(Variable(name="x", kind="category", levels=levels.split()), value) == expected


@pytest.mark.parametrize(
    ("fields", "value", "expected"),
    [
        (WHOLE, "1,500", 1500),
        (WHOLE, "1,000", 1000),
        (WHOLE, "90,500", REFUSED),
        ({"range": (0, 3200), "usual": (0, 3000)}, "1,500", 1500),
        ({"range": (0, 3200), "usual": (0, 3000)}, "1,000", REFUSED),
        ({"range": (0.01, 3200), "usual": (0.02, 3000)}, "1,500", REFUSED),
        ({"range": (0, 1), "usual": (0, 1)}, True, 1),
        ({"range": (0, 9), "usual": (0, 8)}, True, REFUSED),
        *[
            (WHOLE | {"unit": "min"}, wait, 2160)
            for wait in (timedelta(hours=36), "36 h", "1.5 days", "36:00:00", "1 days 12:00:00")
        ],
        (WHOLE | {"unit": "min"}, "36:00", REFUSED),
        (WHOLE | {"unit": "mL"}, "36 h", REFUSED),
        (WHOLE, timedelta(minutes=500), REFUSED),
    ],
)
def test_a_number(fields, value, expected):
    assert read(Variable(name="x", kind="number", **fields), value) == expected
