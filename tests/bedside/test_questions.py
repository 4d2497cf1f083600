import numpy as np
import pytest

from bedside import questions
from bedside.answer import score
from bedside.methods.catalogue import parse_method
from bedside.questions import ask_next
from tests.cohorts import make_cohort, random_cohort


@pytest.mark.parametrize("method", ["ensemble", "additive", "blanket", "path"])
def test_the_variable_that_matters_comes_first(method):
    random = np.random.default_rng(0)
    values = random.normal(size=(800, 4))
    cohort = make_cohort(values, 3 * values[:, 2] + values[:, 0] + random.logistic(size=800) > 0)
    asked = ask_next(parse_method(method).fit(cohort), np.array([np.nan, 0, np.nan, np.nan]))
    assert [question["variable"] for question in asked[:2]] == ["x2", "x0"]
    assert "x1" not in {question["variable"] for question in asked}


def test_a_categorys_range_is_that_of_answering_with_each_level():
    predictor = parse_method("ensemble").fit(random_cohort())
    patients = np.array([[0.2, -0.4, 0, 0, level, 1, 1] for level in (np.nan, 0, 1, 2)])
    risks = score(predictor, patients)[:, 1]
    expected = {"variable": "x4", "low": risks.min(), "high": risks.max(), "swing": np.ptp(risks)}
    assert ask_next(predictor, patients[0]) == [pytest.approx(expected)]
    assert ask_next(predictor, patients[1]) == []


def test_a_wide_cohort_tries_only_its_most_informative_variables(monkeypatch):
    monkeypatch.setattr(questions, "MOST_QUESTIONS", 2)
    predictor = parse_method("additive").fit(random_cohort(rows=500, numbers=30, categories=0))
    assert {question["variable"] for question in ask_next(predictor, np.full(30, np.nan))} == {"x0", "x1"}
