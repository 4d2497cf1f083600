from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from bedside.data.schema import TimedOutcome
from bedside.errors import BadInput
from bedside.evaluation.recalibration import fit_shift, recalibrate
from bedside.methods.catalogue import METHODS
from bedside.model import Model, fit
from tests.cohorts import make_cohort, random_cohort


def with_prevalence(cohort, prevalence):
    outcome = cohort.schema.outcome.model_copy(update={"prevalence": prevalence})
    return replace(cohort, schema=cohort.schema.model_copy(update={"outcome": outcome}))


def ward(rows, intercept=-2.0, slope=1.0, seed=0):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, 2))
    return make_cohort(values, random.random(rows) < expit(intercept + slope * values @ [1.0, 0.8]))


@pytest.mark.parametrize("method", METHODS)
def test_a_prevalence_multiplies_every_odds_and_keeps_the_counts(method):
    cohort = random_cohort(150)
    plain = fit(cohort, method)
    enriched = Model(plain.method, with_prevalence(cohort, 0.02), plain.learnt, plain.smallest_group)
    before, after = plain.answer(cohort.values[0]), enriched.answer(cohort.values[0])
    moved = logit(0.02) - logit(cohort.outcomes.mean())
    assert after["base_rate"] == pytest.approx(0.02)
    assert logit(after["probabilities"]["c1"]) == pytest.approx(logit(before["probabilities"]["c1"]) + moved)
    assert logit(after["interval"]) == pytest.approx(logit(before["interval"]) + moved, abs=1e-5)
    assert enriched.score(cohort.values[:1])[0, 1] == pytest.approx(after["probabilities"]["c1"])
    assert after.get("contributions", {}) == pytest.approx(before.get("contributions", {}))
    assert [rule["counts"] for rule in after.get("rules", [])] == [
        r["counts"] for r in before.get("rules", [])
    ]
    assert "enriched" in after["notes"][-1]
    assert plain.answer(cohort.values[0]) == before


def test_a_group_shows_its_rate_where_the_model_is_used():
    cohort = with_prevalence(ward(600, intercept=0), 0.02)
    group = fit(cohort, "cart").answer(np.zeros(2))["paths"][0]
    odds = (
        group["counts"]["c1"] / group["counts"]["c0"] * (0.02 / 0.98) / np.exp(logit(cohort.outcomes.mean()))
    )
    assert group["adjusted"]["c1"] == pytest.approx(odds / (1 + odds))


def test_with_many_patients_the_shift_is_a_logistic_regression_on_the_log_odds():
    random = np.random.default_rng(1)
    log_odds = random.normal(-2, 1.3, 40_000)
    events = random.random(len(log_odds)) < expit(0.4 + 0.7 * log_odds)
    shift = fit_shift(expit(np.c_[-log_odds, log_odds]), events.astype(int), 1, np.ones(len(events)))
    reference = LogisticRegression(C=1e9, tol=1e-8).fit(log_odds[:, None], events)
    assert shift.slope == pytest.approx(reference.coef_[0, 0], abs=0.005)
    assert shift.intercepts[1] == pytest.approx(reference.intercept_[0], abs=0.01)


def test_a_model_that_ranks_backwards_is_flattened_and_never_reversed():
    model = recalibrate(fit(ward(500), "logistic"), ward(3000, slope=-1, seed=1))
    low, high = model.score(np.array([[-1.0, -1.0], [1.0, 1.0]]))[:, 1]
    assert low < high < 1.3 * low


def test_recalibration_finds_the_new_rate_and_can_be_repeated():
    model = fit(with_prevalence(ward(2000), 0.01), "logistic")
    for seed, intercept in enumerate((-1, -3), 1):
        later = ward(4000, intercept, slope=0.7, seed=seed)
        model = recalibrate(model, later)
        assert model.score(later.values)[:, 1].mean() == pytest.approx(later.outcomes.mean(), rel=0.03)
    assert sum("recalibrated on 4,000" in note for note in model.notes) == 1


@pytest.mark.parametrize("classes", [2, 3])
def test_contributions_still_add_up_and_each_class_gets_its_new_share(classes):
    cohort = random_cohort(400, classes=classes)
    later = random_cohort(3000, classes=classes, seed=1)
    later = later.take(np.flatnonzero((later.outcomes > 0) | (np.arange(3000) % 3 == 0)))
    model = recalibrate(fit(cohort, "additive"), later)
    assert model.score(later.values).mean(axis=0) == pytest.approx(later.base_rates, abs=0.01)
    for patient in later.values[:5]:
        result = model.answer(patient)
        gap = logit(result["probabilities"][result["event"]]) - logit(result["base_rate"])
        assert sum(result["contributions"].values()) == pytest.approx(gap, abs=1e-9)


def test_recalibration_needs_both_kinds_of_patient():
    later = ward(200, seed=1)
    with pytest.raises(BadInput, match="who did not"):
        recalibrate(fit(ward(300), "logistic"), later.take(np.flatnonzero(later.outcomes)))


def followed(rows, hazard, seed):
    """Over a third are lost before the horizon."""
    random = np.random.default_rng(seed)
    cohort = ward(rows, seed=seed)
    ends, lost = random.exponential(np.exp(-cohort.values[:, 0]) / hazard), random.uniform(0, 20, rows)
    outcome = TimedOutcome(
        name="status",
        classes=("died", "event_free"),
        event="died",
        time="t",
        censored="alive",
        horizons=(10, 3),
    )
    schema = cohort.schema.model_copy(update={"outcome": outcome})
    return replace(cohort, schema=schema, outcomes=(lost < ends).astype(int), times=np.minimum(ends, lost))


def test_a_timed_model_is_recalibrated_without_bias_from_censoring():
    later = followed(6000, 0.06, seed=1)
    model = recalibrate(fit(followed(600, 0.02, seed=0), "additive"), later)
    true_rate = np.mean(1 - np.exp(-10 * 0.06 * np.exp(later.values[:, 0])))
    assert model.score(later.values)[:, 0].mean() == pytest.approx(true_rate, abs=0.02)
    result = model.answer(later.values[0])
    curve = dict(zip(result["curve"]["times"], result["curve"]["risks"], strict=True))
    assert curve[0] == 0
    assert list(curve.values()) == sorted(curve.values())
    assert [curve[10], curve[3]] == pytest.approx([risk["probabilities"]["died"] for risk in result["risks"]])
    assert curve[10] == pytest.approx(result["probabilities"]["died"])
