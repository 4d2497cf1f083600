from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from bedside.methods import fit
from bedside.methods.catalogue import parse_method
from bedside.methods.prepare.repeats import design_effect, independent_rows
from bedside.methods.prepare.sampling import held_out_splits
from tests.cohorts import make_cohort, random_cohort
from tests.follow_up import known_risks
from tests.unlimited import score


def visits(patients, signal, seed, each=6, drift=0.3):
    """Each patient has one outcome, and several rows that are much alike."""
    random = np.random.default_rng(seed)
    own = random.normal(size=(patients, 8))
    outcomes = signal * (own[:, 0] + own[:, 1]) + random.logistic(size=patients) > 0.5
    group = np.repeat(np.arange(patients), each)
    values = own[group] + drift * random.normal(size=(len(group), 8))
    return replace(make_cohort(values, outcomes[group]), group=group)


def test_no_patient_is_on_both_sides_of_an_inner_fold():
    cohort = visits(100, signal=1, seed=0)
    splits = list(held_out_splits(cohort))
    assert sorted(np.concatenate([tested.positions for _, tested in splits])) == [*range(600)]
    for training, tested in splits:
        assert not {*training.group} & {*tested.group}
        assert tested.base_rates == pytest.approx(cohort.base_rates, abs=0.05)


@pytest.mark.parametrize(("sites", "folds"), [(1, 5), (2, 2)])
def test_few_groups_still_give_folds(sites, folds):
    cohort = replace(random_cohort(rows=100), group=np.arange(100) % sites + 7)
    assert [len(training) + len(tested) for training, tested in held_out_splits(cohort)] == [100] * folds


def test_copies_of_a_row_count_once_and_a_sites_patients_count_in_full():
    assert design_effect(visits(200, signal=1, seed=0, drift=0)) == pytest.approx(6)
    assert design_effect(replace(random_cohort(rows=2000), group=np.arange(2000) % 40)) < 1.3


@pytest.mark.parametrize("copies", [2, 20, 21, 50])
def test_any_number_of_timed_copies_is_the_design_effect_and_one_of_each_is_kept(copies):
    rows = np.repeat(np.arange(60), copies)
    cohort = replace(known_risks(60, gaps=0.1)[0].take(rows), group=rows)
    assert design_effect(cohort) == copies
    assert independent_rows(cohort).positions.tolist() == [*range(60)]


def test_a_sites_case_mix_does_not_make_its_patients_repeats():
    random = np.random.default_rng(0)
    sites = np.arange(10_000) % 10
    values = random.normal(size=(10_000, 3)) + random.normal(scale=0.5, size=(10, 3))[sites]
    cohort = make_cohort(values, values.sum(axis=1) + random.logistic(size=10_000) > 0)
    assert design_effect(replace(cohort, group=sites)) < 1.5


@pytest.mark.parametrize("sizes", [np.full(100, 8), 1 + np.arange(100) % 5 * 7], ids=["equal", "unequal"])
@pytest.mark.parametrize("drift", [0, 1])
def test_it_is_how_much_more_a_slope_varies_between_cohorts_than_for_independent_rows(sizes, drift):
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(100), sizes)
    values = random.normal(size=(2000, 100))[:, group] + drift * random.normal(size=(2000, len(group)))
    outcomes = random.integers(2, size=(2000, 100))[:, group]
    inflation = (values * (outcomes - 0.5)).sum(axis=1).var() / (len(group) * values.var() / 4)
    cohort = replace(make_cohort(values[:20].T, outcomes[0]), group=group)
    assert design_effect(cohort) == pytest.approx(inflation, rel=0.12)


@pytest.mark.parametrize("method", ["ensemble", "additive", "logistic"])
def test_a_coin_flip_for_each_patient_leaves_the_risk_near_the_base_rate(method):
    cohort = visits(200, signal=0, seed=0)
    risks = score(fit(parse_method(method), cohort), visits(300, 0, seed=1, each=1).values)[:, 1]
    assert np.abs(risks - cohort.base_rates[1]).mean() < 0.05


def test_risks_are_calibrated_for_new_patients():
    patients, slopes = visits(3000, signal=1, seed=9, each=1), []
    for seed in range(3):
        risks = score(fit(parse_method("ensemble"), visits(300, 1, seed)), patients.values)[:, 1:]
        slopes.append(LogisticRegression(C=np.inf).fit(logit(risks), patients.outcomes).coef_[0, 0])
    assert 0.8 < np.mean(slopes) < 1.2
