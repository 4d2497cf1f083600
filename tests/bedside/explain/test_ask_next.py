import numpy as np
import pytest

from bedside.explain import ask_next as questions
from bedside.methods import fit
from bedside.methods.catalogue import parse_method
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import rank_unknowns, score


@pytest.mark.parametrize("method", ["ensemble", "additive", "blanket", "path"])
def test_the_variable_that_matters_comes_first(method):
    random = np.random.default_rng(0)
    values = random.normal(size=(800, 4))
    cohort = make_cohort(values, 3 * values[:, 2] + values[:, 0] + random.logistic(size=800) > 0)
    asked = rank_unknowns(fit(parse_method(method), cohort), np.array([np.nan, 0, np.nan, np.nan]))
    assert [question["variable"] for question in asked[:2]] == ["x2", "x0"]
    assert "x1" not in {question["variable"] for question in asked}


def test_a_categorys_range_is_that_of_answering_with_each_level():
    predictor = fit(parse_method("ensemble"), random_cohort())
    patients = np.array([[0.2, -0.4, 0, 0, level, 1, 1] for level in (np.nan, 0, 1, 2)])
    risks = score(predictor, patients)[:, 1]
    expected = {"variable": "x4", "low": risks.min(), "high": risks.max(), "swing": np.ptp(risks)}
    assert rank_unknowns(predictor, patients[0]) == [pytest.approx(expected)]
    assert rank_unknowns(predictor, patients[1]) == []


def test_a_wide_cohort_tries_only_its_most_informative_variables(monkeypatch):
    monkeypatch.setattr(questions, "MAX_QUESTIONS", 2)
    predictor = fit(parse_method("additive"), random_cohort(rows=500, numbers=30, categories=0))
    assert {question["variable"] for question in rank_unknowns(predictor, np.full(30, np.nan))} == {
        "x0",
        "x1",
    }


@pytest.mark.parametrize(
    "method", ["ensemble", "additive", "logistic", "path:criterion=bayes", "cart", "rules", "blanket"]
)
def test_a_range_holds_for_every_usual_number_and_every_level(method):
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=(1500, 2)).round(2), random.integers(12, size=1500)])
    # The risk peaks away from the median and the ends, and in the last level.
    signal = 3 * (abs(values[:, 0] - 0.7) < 0.25) + values[:, 1] + 2 * (values[:, 2] == 11)
    cohort = make_cohort(values, signal + random.logistic(size=1500) > 1, {2: 12})
    predictor, patient = fit(parse_method(method), cohort), np.array([np.nan, 0.1, np.nan])
    now = score(predictor, patient[None])[0, 1]
    asked = {each["variable"]: (each["low"], each["high"]) for each in rank_unknowns(predictor, patient)}
    for column, tried in {0: np.linspace(*cohort.schema.variables[0].usual, 150), 2: np.arange(12)}.items():
        answered = np.tile(patient, (len(tried), 1))
        answered[:, column] = tried
        risks, (low, high) = score(predictor, answered)[:, 1], asked.get(f"x{column}", (now, now))
        assert (min(now, *risks), max(now, *risks)) == pytest.approx((low, high), abs=0.01)


def test_a_range_leaves_out_a_level_that_a_server_would_not_use():
    levels = np.arange(200) % 2
    levels[:4] = 2
    outcomes = (levels == 2) | (np.arange(200) % 10 == 0)
    predictor = fit(parse_method("logistic"), make_cohort(levels[:, None], outcomes, {0: 3}))
    common = score(predictor, np.array([[0], [1], [np.nan]]))[:, 1]
    (guarded,), (whole,) = (
        rank_unknowns(predictor, np.array([np.nan]), smallest_group=smallest) for smallest in (5, 1)
    )
    assert (guarded["low"], guarded["high"]) == pytest.approx((common.min(), common.max()))
    assert whole["high"] > guarded["high"]


@pytest.mark.parametrize("method", ["logistic", "additive"])
def test_a_range_holds_where_a_middle_class_peaks(method):
    random = np.random.default_rng(0)
    values = random.normal(size=(900, 2)).round(2)
    grades = np.digitize(6 * values[:, 0] + values[:, 1] + random.logistic(size=900), [-1, 5])
    cohort = make_cohort(values, grades)
    predictor, patient = fit(parse_method(method), cohort), np.array([np.nan, 0])
    tried = np.column_stack([np.linspace(*cohort.schema.variables[0].usual, 400), np.zeros(400)])
    (asked,) = rank_unknowns(predictor, patient)
    assert asked["high"] == pytest.approx(score(predictor, tried)[:, 1].max(), abs=0.01)
