import pytest

from bedside.data.compatibility import breaking_changes
from bedside.data.schema import Outcome, Schema, TimedOutcome, Variable

AGE = Variable(name="age", kind="number", unit="a", range=(20, 90))
COMA = Variable(name="coma", kind="category", levels=("awake", "drowsy", "coma"))
DEATH = Outcome(name="died", classes=("no", "yes"), event="yes", label="Death", horizon_days=30)


def schema(outcome=DEATH, age=None, coma=None, **fields):
    variables = AGE.model_copy(update=age), COMA.model_copy(update=coma)
    return Schema(**{"outcome": outcome, "variables": variables} | fields)


def death(**changed):
    return schema(DEATH.model_copy(update=changed))


def timed(horizon, unit):
    names = {"name": "status", "event": "died", "time": "t", "censored": "alive"}
    return schema(TimedOutcome(**names, classes=("died", "event_free"), horizons=(horizon,), time_unit=unit))


@pytest.mark.parametrize(
    ("new", "fields"),
    [
        (death(name="alive", label="Survival"), ["outcome.name", "outcome.label"]),
        (death(event="no"), ["outcome.event"]),
        (death(horizon_days=None), ["outcome.horizon"]),
        (schema(age={"unit": "mo"}), ["age"]),
        (schema(coma={"levels": ("awake", "coma")}), ["coma"]),
        (schema(variables=(AGE,)), ["coma"]),
        (death(eligible="age >= 18"), ["outcome.eligible"]),
        (schema(age={"required": True}), ["age"]),
        (schema(age={"range": (0, 50), "label": "Age"}), []),
        (schema(age={"name": "Age"}), []),
        (schema(coma={"levels": ("Coma", "Awake", "Drowsy", "Sedated")}), []),
        (schema(coma={"levels": ("awake", "coma"), "aliases": {"drowsy": "coma"}}), []),
        (schema(variables=(AGE,), ignored=("coma",)), []),
        (death(event_basis="rarer"), []),
    ],
)
def test_only_what_a_caller_relies_on_is_a_change(new, fields):
    assert [change.field for change in breaking_changes(schema(), new)] == fields


def test_a_rule_that_is_only_spelt_otherwise_is_no_change():
    assert breaking_changes(death(eligible="age >= 18"), death(eligible="age  >=\n18")) == []
    required = schema(age={"required": True})
    assert breaking_changes(required, schema(age={"required": True, "name": "Age"})) == []


def test_a_timed_outcome_changes_with_its_horizon_or_its_unit():
    assert [change.field for change in breaking_changes(timed(14, "d"), timed(7, "d"))] == ["outcome.horizon"]
    assert [change.field for change in breaking_changes(timed(14, "d"), timed(2, "wk"))] == [
        "outcome.time_unit"
    ]
    assert breaking_changes(timed(14, "d"), timed(14, "d")) == []


def test_an_event_that_is_only_the_rarer_of_two_needs_confirming():
    assert [change.field for change in breaking_changes(None, death(event_basis="rarer"))] == [
        "outcome.event"
    ]
    assert breaking_changes(None, death(event_basis="harmful")) == []
    assert breaking_changes(None, death(event_basis="rarer", classes=("no", "yes", "maybe"))) == []
