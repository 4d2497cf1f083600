from decimal import Decimal
from math import inf, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bedside.cohort import Cohort
from bedside.errors import BadInput
from bedside.patients import PatientCheck, translate
from bedside.schema import Outcome, Schema, Variable

SCHEMA = Schema(
    outcome=Outcome(name="died", classes=("no", "yes"), event="yes"),
    variables=(
        Variable(name="age", kind="number", unit="a", range=(16, 92), usual=(20, 90), min=0),
        Variable(
            name="creatinine", kind="number", unit="mg/dL", range=(0.3, 14), usual=(0.5, 8), missing=("99",)
        ),
        Variable(name="coma", kind="category", levels=("Coma", "None", "Stupor")),
        Variable(name="cpr", kind="category", levels=("0", "1")),
        Variable(name="smoker", kind="category", levels=("No", "Yes")),
    ),
    ignored=("mrn",),
)
check = PatientCheck(SCHEMA).check
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        *[("coma", text, 0) for text in ("Coma", "coma", " COMA ", "Coma.")],
        ("coma", "None", 1),
        *[("coma", blank, nan) for blank in (None, "", "  ", "NA", nan)],
        *[("cpr", one, 1) for one in (1, 1.0, "1", "1.0", "1,0", True, "yes")],
        ("smoker", False, 0),
        *[
            ("creatinine", text, 12.5)
            for text in ("12,5", "12.5", "１２.５", "12.5 mg/dl", "1.25e1", Decimal("12.5"))
        ],
        ("creatinine", "1.234", 1.234),
        ("creatinine", "0,125", 0.125),
        ("creatinine", "<0.2", 0.2),
        ("creatinine", 99, nan),
        ("creatinine", "99.0", nan),
        ("creatinine", 29, 29),
        ("age", "71 years", 71),
        ("age", 0, 0),
    ],
)
def test_a_value(name, given, value):
    expected = [value if other == name else nan for other in SCHEMA.columns]
    np.testing.assert_array_equal(check({name: given}), expected)


@pytest.mark.parametrize(
    ("name", "given", "cause", "can_be_accepted"),
    [
        ("age", 920, "range is within 10 to 100 years", True),
        ("creatinine", 29.01, "range is within 0 to 16 mg/dL", True),
        ("age", -1, "below its lowest allowed value, 0 years", False),
        ("age", inf, "too large", False),
        ("age", 10**5000, "must be a number", False),
        ("age", True, "must be a number", False),
        ("age", "7 1", "must be a number", False),
        ("age", "1_0", "must be a number", False),
        ("age", [71], "one number", False),
        ("creatinine", "1,234", "may mean 1.234 or 1234", False),
        ("creatinine", "1.2 mmol/L", "must be a number", False),
        ("creatinine", ">2", "only a bound", False),
        ("creatnine", 1, "Did you mean 'creatinine'", False),
    ],
    ids=range(13),
)
def test_a_fault(name, given, cause, can_be_accepted):
    with pytest.raises(BadInput, match=cause) as refusal:
        check({name: given})
    assert [(fault.field, fault.extreme) for fault in refusal.value.faults] == [(name, can_be_accepted)]
    if can_be_accepted:
        assert check({name: given}, accept_extremes=True)[SCHEMA.columns[name]] == given
    else:
        with pytest.raises(BadInput):
            check({name: given}, accept_extremes=True)


@pytest.mark.parametrize(
    ("name", "given", "levels"),
    [("coma", "Asleep", "'Coma', 'None', 'Stupor'"), ("smoker", 1, "'No', 'Yes'")],
)
def test_a_new_level_is_refused_or_else_unknown(name, given, levels):
    with pytest.raises(BadInput, match=levels):
        check({name: given})
    assert np.isnan(check({name: given}, accept_extremes=True)).all()


def test_the_outcome_and_ignored_columns_are_passed_over():
    assert check({"AGE": 71, "Died": "yes", "mrn": {"any": "thing"}})[0] == 71


def test_all_faults_come_at_once():
    with pytest.raises(BadInput) as refusal:
        check({"age": 71, "Age": 17, "coma": "Asleep", "cpr": 2})
    assert [fault.field for fault in refusal.value.faults] == ["age", "coma", "cpr"]


anything = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=9)


@seeded
@given(st.dictionaries(st.sampled_from(list(SCHEMA.columns)) | st.text(max_size=3), anything, max_size=2))
def test_any_record_is_plausible_or_refused(record):
    try:
        age, creatinine, *levels = check(record)
    except BadInput as error:
        messages = [fault.message.encode() for fault in error.faults]
    else:
        assert np.isnan(age) or 0 <= age <= 232
        assert np.isnan(creatinine) or -14.7 <= creatinine <= 29
        assert all(np.isnan(level) or level in (0, 1, 2) for level in levels)
        return
    assert 0 < len(messages) <= len(record)


@seeded
@given(st.decimals(0, 29, places=2), st.sampled_from(".,"), st.sampled_from(["", " ", " mg/dL"]))
def test_a_typed_number_is_the_number(number, mark, tail):
    assert check({"creatinine": str(number).replace(".", mark) + tail})[1] == float(number)


def other_cohort(variables, rows, classes=("NO", "YES")):
    schema = Schema(outcome=Outcome(name="dead", classes=classes, event=classes[0]), variables=variables)
    return Cohort(
        schema, np.asfortranarray(rows, dtype=float), np.arange(len(rows)) % 2, np.arange(len(rows))
    )


def test_translating_matches_names_levels_and_classes():
    variables = (
        Variable(name="COMA", kind="category", levels=("asleep", "coma", "stupor")),
        Variable(name="height", kind="number"),
        Variable(name="creatinine", kind="category", levels=("1", "60")),
        Variable(name="cpr", kind="number"),
    )
    source = other_cohort(variables, [[0, 170, 0, 1], [2, 180, 1, 2], [nan, 160, nan, 0]], ("TRUE", "FALSE"))
    translated = translate(source, SCHEMA)
    expected = [[nan, 1, nan, 1, nan], [nan, 60, 2, nan, nan], [nan, nan, nan, 0, nan]]
    np.testing.assert_array_equal(translated.values, expected)
    assert translated.outcomes.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("variable", "classes", "cause"),
    [
        (Variable(name="creatinine", kind="number"), ("alive", "dead"), "classes are 'alive', 'dead'"),
        (Variable(name="creatinine", kind="number", unit="umol/L"), ("no", "yes"), "model takes mg/dL"),
        (Variable(name="age", kind="number"), ("no", "yes"), "cannot take 1 row"),
        (Variable(name="height", kind="number"), ("no", "yes"), "none of the model's variables"),
    ],
)
def test_a_cohort_that_cannot_be_translated(variable, classes, cause):
    with pytest.raises(BadInput, match=cause):
        translate(other_cohort((variable,), [[-1], [5]], classes), SCHEMA)
