import pytest

from bedside.data.schema import Outcome, Schema, TimedOutcome, Variable
from bedside.data.text import percent_text, unit_text
from bedside.explain.wording import conclusion_text, condition_text, rule_set_text
from bedside.methods.rules.routes import make_rule

SCHEMA = Schema(
    outcome=Outcome(name="died", label="Death", classes=("No", "Yes"), event="Yes"),
    variables=(
        Variable(name="sbp", label="Pressure", kind="number", unit="mm[Hg]"),
        Variable(name="ph", kind="number"),
        Variable(name="coma", kind="category", levels=("None", "Stupor", "Coma")),
    ),
)


@pytest.mark.parametrize(
    ("condition", "text"),
    [
        ({"variable": "sbp", "above": 90.0, "at_most": 140.5}, "Pressure is over 90 and at most 140.5 mmHg"),
        ({"variable": "ph", "at_most": 7.3512345}, "ph is at most 7.3512345"),
        ({"variable": "ph", "missing": True}, "ph is not recorded"),
        ({"variable": "coma", "levels": ["None"]}, "coma is None"),
        ({"variable": "coma", "levels": ["None", "Stupor", "Coma"]}, "coma is None, Stupor or Coma"),
    ],
)
def test_conditions(condition, text):
    assert condition_text(condition, SCHEMA) == text


def test_a_percentage_is_never_none_or_all():
    assert [percent_text(p) for p in (0.004, 0.01, 0.5, 0.996)] == ["<1%", "1%", "50%", ">99%"]


def test_a_rule_set():
    conditions = [{"variable": "coma", "levels": ["Coma"]}, {"variable": "sbp", "at_most": 90.0}]
    rule = make_rule(conditions, ("No", "Yes"), [1, 10], [0.125, 0.875], 200, [2, 20])
    assert rule_set_text([rule], SCHEMA).splitlines() == [
        "Rule 1",
        "IF coma is Coma AND Pressure is at most 90 mmHg",
        "THEN Death is Yes: 88%, certainty factor 7.00",
        "  Past patients who meet it: 11 (coverage 5.5%); true positives 10, false positives 1."
        " Pooled with like rules: 20 of 22.",
    ]


def test_a_shrunk_rule_never_contradicts_its_own_counts():
    rule = make_rule([], ("No", "Yes"), [11, 14], [0.54, 0.46], 200, [11, 14])
    assert "THEN Death is Yes in 14 of 25 (estimated chance 46%)" in rule_set_text([rule], SCHEMA)


def test_a_timed_rule_names_its_horizon():
    classes = ("1", "transplant", "event_free")
    timing = {"time": "t", "time_unit": "d", "censored": "0", "horizons": (365,)}
    outcome = TimedOutcome(name="status", label="Death", classes=classes, event="1", **timing)
    assert [conclusion_text(name, outcome) for name in classes] == [
        "Death by 365 days",
        "transplant first, by 365 days",
        "event-free at 365 days",
    ]
    assert conclusion_text("1", outcome.model_copy(update={"label": None})) == "status “1” by 365 days"


def test_units_and_answers_read_as_people_write_them():
    units = ["kg/m2", "10*9/L", "umol/L", "mL/min/{1.73_m2}", "cm[H2O]", "U/L"]
    assert [*map(unit_text, units)] == ["kg/m²", "10⁹/L", "µmol/L", "mL/min/1.73_m²", "cmH2O", "U/L"]
    smoker = Variable(name="Smoker", kind="category", levels=("no", "yes"))
    schema = Schema(outcome=Outcome(name="died", classes=("no", "yes"), event="yes"), variables=(smoker,))
    assert condition_text({"variable": "Smoker", "levels": ["no"]}, schema) == "Smoker: no"
