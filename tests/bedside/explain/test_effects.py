import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import bedside
from bedside.explain import effects as module
from bedside.methods import fit
from bedside.methods.catalogue import METHODS, parse_method
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import variable_effects


def true_risks(values):
    return expit(-1.5 + 1.2 * values[:, 0] + 0.8 * (values[:, 3] == 2))


def drawn(rows, seed=0):
    """x1 echoes x0 and adds nothing; x2 is noise; x3 is a category."""
    random = np.random.default_rng(seed)
    values = np.column_stack([random.normal(size=(rows, 3)), random.choice(3, rows, p=[0.5, 0.2, 0.3])])
    values[:, 1] += 0.7 * values[:, 0]
    return make_cohort(values, random.random(rows) < true_risks(values), {3: 3})


def true_curve(cohort, effect):
    column, curve = cohort.schema.columns[effect["variable"]], []
    for point in effect["curve"]:
        values = cohort.values.copy()
        values[:, column] = int(point["value"][1:]) if effect["kind"] == "category" else point["value"]
        curve.append(true_risks(values).mean())
    return np.array(curve)


@pytest.mark.parametrize("method", ["ensemble", "logistic"])
def test_curves_follow_the_adjusted_truth_within_their_bands(method):
    cohort = drawn(3000)
    described = variable_effects(fit(parse_method(method), cohort))["effects"]
    assert [effect["variable"] for effect in described[:2]] == ["x0", "x3"]
    assert sum(effect["share"] for effect in described) == pytest.approx(1)
    covered = []
    for effect in described:
        truth = true_curve(cohort, effect)
        risks, lows, highs = np.array([[p["risk"], p["low"], p["high"]] for p in effect["curve"]]).T
        assert np.abs(risks - truth).mean() < 0.03
        assert np.median(highs - lows) < 0.1
        assert sum(each["patients"] for each in effect["spread"] or effect["curve"]) == len(cohort)
        covered += [*((lows <= truth) & (truth <= highs))]
    assert np.mean(covered) > 0.85


def test_coefficients_are_those_of_an_unpenalised_regression_when_rows_are_many():
    cohort = drawn(6000)
    design = np.column_stack([cohort.values[:, :3], cohort.values[:, 3] == 1, cohort.values[:, 3] == 2])
    plain = LogisticRegression(C=np.inf).fit(design, cohort.outcomes)
    risks, design = plain.predict_proba(design)[:, 1], np.column_stack([design, np.ones(len(design))])
    errors = np.sqrt(np.linalg.inv(design.T * (risks * (1 - risks)) @ design).diagonal())[:-1]
    found = variable_effects(fit(parse_method("logistic"), cohort))["coefficients"]
    assert [(each.get("level"), each.get("reference")) for each in found[3:]] == [("v1", "v0"), ("v2", "v0")]
    assert [each["coefficient"] for each in found] == pytest.approx(plain.coef_[0], abs=0.04)
    assert [each["standard_error"] for each in found] == pytest.approx(errors, rel=0.06)


def test_a_variable_that_acts_only_with_another_is_important():
    values = np.random.default_rng(0).normal(size=(800, 3))
    described = variable_effects(
        fit(parse_method("path-forest"), make_cohort(values, values[:, 0] * values[:, 1] > 0))
    )
    assert described["effects"][-1]["variable"] == "x2"
    assert described["effects"][1]["importance"] > 0.25


@pytest.mark.parametrize("method", sorted(METHODS.keys() - {"score", "cox"}))
def test_every_method_is_described_in_plain_json(method):
    plain = random_cohort(rows=200, numbers=2, categories=1, classes=3, gaps=0.1)
    cohort = make_cohort(plain.values, plain.outcomes, {2: 3}, findings=(0, 2))
    described = json.loads(json.dumps(variable_effects(fit(parse_method(method), cohort)), allow_nan=False))
    assert ("coefficients" in described) == (method == "logistic")
    for effect in described["effects"]:
        assert (effect["curve"][-1]["value"] is None) == (effect["variable"] != "x1")
        assert all(0 < point["low"] < point["risk"] < point["high"] < 1 for point in effect["curve"])


def test_rare_levels_and_extremes_stay_hidden():
    cohort = drawn(100)
    cohort.values[:2, 3], cohort.values[2:, 3] = 2, cohort.values[2:, 3] % 2
    described = variable_effects(fit(parse_method("logistic"), cohort), smallest_group=5)
    curves = {effect["variable"]: [p["value"] for p in effect["curve"]] for effect in described["effects"]}
    assert curves["x3"] == ["v0", "v1"]
    assert "v2" not in json.dumps(described)
    assert (cohort.values[:, 0] >= curves["x0"][-1]).sum() == 5


def test_a_wide_model_says_which_variables_are_shown(monkeypatch):
    monkeypatch.setattr(module, "MAX_VARIABLES", 1)
    described = variable_effects(fit(parse_method("logistic"), drawn(300)))
    assert [effect["variable"] for effect in described["effects"]] == ["x0"]
    assert "Of 4 variables" in described["notes"][0]


def test_a_variable_that_moves_a_competing_event_does_not_outrank_the_events_own():
    random = np.random.default_rng(0)
    marker, age = random.normal(size=(2, 1500)).round(1)
    times = random.exponential([60 * np.exp(-0.8 * marker), 8 * np.exp(-age), np.full(1500, 20)])
    status = np.array(["relapse", "death", "censored"])[times.argmin(axis=0)]
    table = pl.DataFrame({"marker": marker, "age": age, "time": times.min(axis=0), "status": status})
    cohort = bedside.read_cohort(table, "status", event="relapse", time="time", horizon=5)
    assert [each["variable"] for each in bedside.fit(cohort, "cox").effects()["effects"]] == ["marker", "age"]


@pytest.mark.parametrize(
    ("heights", "expected"),
    [([0, 1, 0.89], True), ([0, 1, 0.91], False), ([1, 0, 0.06, 0.12], True), ([2, 1, 1, 0], False)],
)
def test_a_curve_turns_back_if_it_rises_and_falls_by_a_tenth_in_log_odds(heights, expected):
    assert module.turns_back(expit(np.array(heights) - 3)) == expected
