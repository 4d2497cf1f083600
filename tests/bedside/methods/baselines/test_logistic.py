from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from bedside.methods import fit
from bedside.methods.baselines.logistic import Logistic
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import answer, score


def correlated(rows, seed):
    """Two numbers that correlate at 0.6, and the true risks."""
    random = np.random.default_rng(seed)
    values = random.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], size=rows)
    risks = expit(values @ [0.5, 2] - 1)
    return make_cohort(values, random.random(rows) < risks), risks


@pytest.mark.parametrize("classes", [2, 3])
def test_with_many_rows_it_nears_the_unpenalised_fit(classes):
    cohort = random_cohort(4000, categories=1, classes=classes)
    columns = np.column_stack([cohort.values[:, :4], cohort.values[:, 4:] == [0, 1]])
    expected = LogisticRegression(C=1e6).fit(columns, cohort.outcomes).predict_proba(columns)
    assert abs(score(fit(Logistic(), cohort), cohort.values) - expected).mean() < 0.01


def test_an_unknown_variable_is_summed_out():
    cohort, _ = correlated(20_000, seed=0)
    firsts = np.linspace(-2, 2, 9)
    seconds = 0.6 * firsts + 0.8 * np.random.default_rng(1).normal(size=(20_000, 1))
    expected = expit(0.5 * firsts + 2 * seconds - 1).mean(axis=0)
    patients = np.column_stack([firsts, np.full(9, np.nan)])
    predictor = fit(Logistic(), cohort)
    assert score(predictor, patients)[:, 1] == pytest.approx(expected, abs=0.02)
    assert list(answer(predictor, patients[0])["contributions"]) == ["x0"]


def test_intervals_cover_true_risks_about_nine_times_in_ten():
    covered = []
    for seed in range(15):
        cohort, risks = correlated(2000, seed)
        predictor = fit(Logistic(), cohort)
        for patient, risk in zip(cohort.values[:30], risks, strict=False):
            low, high = answer(predictor, patient)["interval"]
            covered.append(low <= risk <= high)
    assert 0.75 < np.mean(covered) < 0.98


def test_a_rare_class_has_the_interval_that_it_would_have_as_the_event():
    cohort = random_cohort(1500, classes=3)
    cohort = cohort.take(np.flatnonzero((cohort.outcomes != 2) | (np.arange(1500) % 12 == 0)))
    outcome = cohort.schema.outcome.model_copy(update={"event": "c2"})
    as_event = replace(cohort, schema=cohort.schema.model_copy(update={"outcome": outcome}))
    patient = cohort.values[0]
    expected = fit(Logistic(), as_event).explain(patient).interval
    assert fit(Logistic(), cohort).explain(patient, 2).interval == pytest.approx(expected)
