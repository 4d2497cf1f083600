import warnings

import bedside
from app.answer_text import AnswerText
from app.rule_sheet import RuleSheet
from bedside.data.schema import Outcome, Schema, Variable
from bedside.methods.guide import RULE_GUIDE_NOTE
from bedside.methods.rules.routes import make_rule
from tests.bedside.methods.test_guided import ward

PRESSURE = Variable(name="sbp", label="Pressure", kind="number", unit="mm[Hg]")


def printed(outcome, counts, chances):
    rule = make_rule([{"variable": "sbp", "above": 90.0}], outcome.classes, counts, chances, 200, counts)
    return RuleSheet([rule], Schema(outcome=outcome, variables=(PRESSURE,)), [RULE_GUIDE_NOTE]).text()


def timed_rules():
    table = ward(400, "timed").rename({"status": "death"})
    table = table.with_columns((table["death"] == "died").cast(int))
    with warnings.catch_warnings(action="ignore"):
        return bedside.fit(
            bedside.read_cohort(table, outcome="death", time="years", horizon=4), "rules"
        ), table


def test_a_rule_states_the_events_chance_however_low():
    text = printed(
        Outcome(name="died", label="Death", classes=("No", "Yes"), event="Yes"), [47, 3], [0.93, 0.07]
    )
    assert "IF Pressure is over 90 mmHg\nTHEN the chance of death is 7% (3 of 50 past patients)" in text
    assert "If a value is unknown" in text
    assert "model guided the choice" in text


def test_a_close_second_class_is_named():
    text = printed(
        Outcome(name="cause", classes=("a", "b", "c"), event="a", event_basis="rarer"),
        [2, 23, 25],
        [0.05, 0.45, 0.5],
    )
    assert "the likeliest outcome is “c” 50%, then “b” 45% (25 and 23 of 50 past patients)" in text


def test_a_timed_answer_quotes_the_chance_that_the_sheet_prints():
    model, table = timed_rules()
    assert (
        "THEN the chance of death by time 4 is" in RuleSheet(model.rules(), model.schema, model.notes).text()
    )
    for patient in table.select(*model.schema.columns).drop_nulls()[:10].to_dicts():
        answer = AnswerText(model.explain(patient), model.schema)
        [group] = answer.rules
        [rule] = [rule for rule in model.rules() if rule["conditions"] == group.rule["conditions"]]
        assert abs(answer.rule_chance(group) - rule["probabilities"]["1"]) < 1e-9


def test_with_gaps_the_largest_rules_come_first():
    model, _ = timed_rules()
    sizes = [group.patients for group in AnswerText(model.explain({"age": 65}), model.schema).rules]
    assert len(sizes) > 2
    assert sizes == sorted(sizes, reverse=True)
