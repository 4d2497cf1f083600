import numpy as np
import pytest
from scipy.special import logit

from bedside.methods import fit
from bedside.methods.catalogue import parse_method
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import answer

METHODS = pytest.mark.parametrize("method", ["ensemble", "additive", "path-forest", "logistic"])


@METHODS
@pytest.mark.parametrize("classes", [2, 4])
def test_contributions_lead_from_the_base_rate_to_the_risk_of_any_class(method, classes):
    cohort = random_cohort(rows=400, classes=classes, gaps=0.1)
    cohort = cohort.take(np.flatnonzero((cohort.outcomes == 0) | (np.arange(400) % 3 == 0)))
    predictor = fit(parse_method(method), cohort)
    patients = [*random_cohort(rows=12, gaps=0.4, seed=1).values, cohort.values[0], np.full(7, np.nan)]
    for patient in cohort.ranges.clip(np.array(patients)):
        result = answer(predictor, patient)
        step = logit(result["probabilities"][result["event"]]) - logit(result["base_rate"])
        assert sum(result["contributions"].values()) == pytest.approx(step, abs=1e-9)
        assert {*result["contributions"]} == {f"x{column}" for column in np.flatnonzero(~np.isnan(patient))}
        explanation = predictor.explain(patient)
        for outcome, step in enumerate(logit(explanation.probabilities) - logit(cohort.base_rates)):
            own = explanation.contributions.by_variable(
                cohort.schema, explanation.probabilities, cohort.base_rates, outcome
            )
            assert sum(own.values()) == pytest.approx(step, abs=1e-9)


@METHODS
def test_the_credit_goes_to_the_variables_that_made_the_risk(method):
    random = np.random.default_rng(0)
    values = random.normal(size=(2000, 3))
    cohort = make_cohort(values, values[:, 0] - 0.7 * values[:, 1] + random.logistic(size=2000) > 0)
    predictor = fit(parse_method(method), cohort)
    results = [answer(predictor, patient)["contributions"] for patient in values[:60]]
    found = np.array([[result[f"x{column}"] for column in range(3)] for result in results])
    assert np.abs(found - values[:60] * [1, -0.7, 0]).mean(axis=0).max() < 0.25


@pytest.mark.parametrize("method", ["additive", "logistic"])
def test_a_variable_is_credited_with_what_it_implies_of_an_unknown_one(method):
    random = np.random.default_rng(0)
    values = random.normal(size=(3000, 3))
    values[:, 1] = values[:, 0] + 0.3 * values[:, 1]
    cohort = make_cohort(values, values[:, 0] + values[:, 2] + random.logistic(size=3000) > 0)
    found = answer(fit(parse_method(method), cohort), np.array([np.nan, 1.5, 0]))["contributions"]
    assert found["x1"] > 1
    assert abs(found["x2"]) < 0.25
