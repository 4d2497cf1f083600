"""Cox's partial likelihood, against statsmodels' PHReg."""

from dataclasses import replace

import numpy as np
import pytest
from statsmodels.duration.hazard_regression import PHReg

from bedside.methods import fit, parse_method
from bedside.methods.timed import cox
from bedside.methods.timed.partial_likelihood import PartialLikelihood
from tests.follow_up import known_risks

COEFFICIENTS = np.array([0.5, -0.3, 0.1])
with_and_without_ties = pytest.mark.parametrize("decimals", [0, 1, 12])


def followed(decimals):
    random = np.random.default_rng(0)
    design = random.normal(size=(200, 3))
    times = random.exponential(np.exp(-design @ COEFFICIENTS)).clip(max=3).round(decimals)
    return design, times, (random.random(200) < 0.7) | (times == 3)


@with_and_without_ties
def test_the_fit_and_its_covariance_are_statsmodels(decimals):
    design, times, is_event = followed(decimals)
    theirs = PHReg(times, design, is_event, ties="efron").fit()
    ours = PartialLikelihood(design, times, is_event, np.ones(200))
    [coefficients] = ours.ridge_path(np.zeros(1))
    assert coefficients == pytest.approx(theirs.params, abs=1e-4)
    assert ours.covariance(theirs.params, 0) == pytest.approx(theirs.cov_params())


@with_and_without_ties
def test_a_censored_rows_weight_is_so_many_copies_and_a_common_weight_scales_all(decimals):
    design, times, is_event = followed(decimals)
    copies = np.where(is_event, 1, 1 + np.arange(200) % 4)
    rows = np.repeat(np.arange(200), copies)
    theirs = PHReg(times[rows], design[rows], is_event[rows], ties="efron")
    ours = PartialLikelihood(design, times, is_event, copies / 8)
    assert 8 * ours.score(COEFFICIENTS) == pytest.approx(theirs.score(COEFFICIENTS))
    assert 8 * ours.information(COEFFICIENTS) == pytest.approx(-theirs.hessian(COEFFICIENTS))


def test_without_ties_any_rows_weight_is_so_many_copies_under_breslows_rule():
    design, times, is_event = followed(12)
    is_event &= times < 3
    copies = 1 + np.arange(200) % 3
    rows = np.repeat(np.arange(200), copies)
    theirs = PHReg(times[rows], design[rows], is_event[rows], ties="breslow")
    ours = PartialLikelihood(design, times, is_event, 1.0 * copies)
    assert ours.score(COEFFICIENTS) == pytest.approx(theirs.score(COEFFICIENTS))
    assert ours.information(COEFFICIENTS) == pytest.approx(-theirs.hessian(COEFFICIENTS))


def test_with_the_censored_sampled_the_robust_variance_is_that_between_cohorts():
    random = np.random.default_rng(0)
    estimates, plain, robust = [], [], []
    for _ in range(300):
        design = random.normal(size=(4000, 1))
        times = random.exponential(50 * np.exp(-0.7 * design[:, 0]))
        is_event = times < 1
        rows = is_event | (np.arange(4000) % 25 == 0)
        ours = PartialLikelihood(
            design[rows], times[rows].clip(max=1), is_event[rows], np.where(is_event, 1, 25.0)[rows]
        )
        [coefficients] = ours.ridge_path(np.zeros(1))
        estimates.append(coefficients[0])
        plain.append(ours.covariance(coefficients, 0).item())
        robust.append(ours.robust_covariance(coefficients, 0).item())
    assert np.mean(robust) == pytest.approx(np.var(estimates), rel=0.25)
    assert np.mean(plain) < 0.5 * np.var(estimates)


def test_a_coefficient_at_its_bound_leaves_the_fit_without_that_term():
    design, times, is_event = followed(1)
    [bounded] = PartialLikelihood(design, times, is_event, np.ones(200)).ridge_path(
        np.zeros(1), np.array([1.0, 1, 0])
    )
    without = PHReg(times, design[:, [0, 2]], is_event, ties="efron").fit().params
    assert bounded == pytest.approx([without[0], 0, without[1]], abs=1e-3)


def test_a_patients_repeated_rows_narrow_neither_standard_errors_nor_intervals(monkeypatch):
    monkeypatch.setattr(cox, "PENALTIES", np.ones(1))
    cohort = known_risks(300)[0]
    rows = np.repeat(np.arange(300), 4)
    once = fit(parse_method("cox"), cohort)
    repeated = fit(parse_method("cox"), replace(cohort.take(rows), group=rows))
    expected = [term["standard_error"] for term in once.coefficients()]
    assert [term["standard_error"] for term in repeated.coefficients()] == pytest.approx(expected, rel=0.03)
    # With nothing known, the interval is mostly the baseline hazard's.
    nobody = np.full(5, np.nan)
    width = np.ptp(once.explain(nobody).interval)
    assert np.ptp(repeated.explain(nobody).interval) == pytest.approx(width, rel=0.05)


def test_the_patients_of_small_sites_still_count_in_full(monkeypatch):
    monkeypatch.setattr(cox, "PENALTIES", np.ones(1))
    cohort = known_risks(1000)[0]
    alone = fit(parse_method("cox"), cohort).coefficients()
    in_sites = fit(parse_method("cox"), replace(cohort, group=np.arange(1000) // 10)).coefficients()
    expected = [term["standard_error"] for term in alone]
    assert [term["standard_error"] for term in in_sites] == pytest.approx(expected, rel=0.15)
