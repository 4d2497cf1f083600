"""Bounded fits and ordered categories."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from bedside.methods import fit, parse_method
from bedside.methods.baselines.signed import signed_ridge_path
from bedside.methods.directions import BoundedMaximum, sign_constraints
from tests.cohorts import make_cohort, random_cohort
from tests.follow_up import known_risks, timed_cohort


def stated(cohort, **entries):
    variables = tuple(each.model_copy(update=entries.get(each.name, {})) for each in cohort.schema.variables)
    return replace(cohort, schema=cohort.schema.model_copy(update={"variables": variables}))


def test_the_bounded_maximum_is_scipys_and_a_held_coefficient_is_no_parameter():
    random = np.random.default_rng(0)
    design = random.normal(size=(30, 8)) + random.normal(size=(30, 1))
    hessian = design.T @ design + 2 * np.eye(8)
    unbounded = random.normal(size=8)
    signs = np.array([1, 1, 1, -1, -1, -1, 0, 0.0])
    ours = BoundedMaximum.of(unbounded, np.linalg.inv(hessian), sign_constraints(signs, 8))
    bounds = [(0 if sign > 0 else None, 0 if sign < 0 else None) for sign in signs]
    theirs = minimize(
        lambda x: (x - unbounded) @ hessian @ (x - unbounded), np.zeros(8), bounds=bounds, tol=1e-14
    ).x
    assert ours.coefficients == pytest.approx(theirs, abs=1e-5)
    is_free = theirs != 0
    assert 2 < is_free.sum() < 8
    expected = np.zeros(8)
    expected[is_free] = 1 - 2 * np.linalg.inv(hessian[np.ix_(is_free, is_free)]).diagonal()
    assert ours.effective_parameters(np.full(8, 2.0)) == pytest.approx(expected)


def test_a_signed_logistic_fit_is_scikit_learns_without_the_terms_that_are_held():
    cohort = random_cohort(categories=0)
    [weights] = signed_ridge_path(cohort.values, np.array([1.0, -1, 0, 0]), cohort, 0, np.array([5.0]))
    theirs = LogisticRegression(C=1 / 5, tol=1e-8).fit(cohort.values[:, [0, 2, 3]], cohort.outcomes)
    expected = [*np.insert(theirs.coef_[0], 1, 0), *theirs.intercept_]
    assert weights[:, 1] - weights[:, 0] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("spec", ["additive", "logistic"])
def test_a_rare_level_takes_after_its_neighbours_once_the_levels_have_an_order(spec):
    random = np.random.default_rng(0)
    levels = np.append(random.integers(5, size=1500), [5, 5])
    outcomes = np.append(random.random(1500) < expit(levels[:1500] - 3), [0, 1])
    cohort = make_cohort(levels[:, None], outcomes, {0: 6})
    ordered = stated(cohort, x0={"order": cohort.schema.variables[0].levels})
    without, within = (
        fit(parse_method(spec), each).probabilities(np.arange(6.0)[:, None])[:, 1]
        for each in (cohort, ordered)
    )
    assert within[:5] == pytest.approx(expit(np.arange(5) - 3), abs=0.05)
    assert abs(within[5] - within[4]) < 0.6 * abs(without[5] - without[4])


def test_an_ordered_levels_odds_ratio_is_against_the_commonest():
    random = np.random.default_rng(0)
    levels = random.choice([0, 1, 2, 3, np.nan], 800, p=[0.2, 0.15, 0.35, 0.1, 0.2])
    cohort = make_cohort(
        levels[:, None], random.random(800) < expit(np.nan_to_num(levels) - 2), {0: 4}, findings=[0]
    )
    predictor = fit(parse_method("logistic"), stated(cohort, x0={"direction": "up"}))
    log_odds = logit(predictor.probabilities(np.arange(4.0)[:, None])[:, 1])
    blank, *terms = predictor.coefficients()
    assert blank["missing"]
    assert [(term["level"], term["reference"]) for term in terms] == [
        ("v0", "v2"),
        ("v1", "v2"),
        ("v3", "v2"),
    ]
    assert [term["coefficient"] for term in terms] == pytest.approx(log_odds[[0, 1, 3]] - log_odds[2])


def test_a_directed_effect_may_fade_with_time_but_not_reverse():
    random = np.random.default_rng(0)
    flags = np.arange(3000) % 2
    early = random.exponential(1 / np.where(flags, 0.5, 0.1))
    times = np.where(early < 1, early, 1 + random.exponential(1 / np.where(flags, 0.03, 0.2)))
    cohort = timed_cohort(flags[:, None], times.clip(max=10), times > 10, (1.0, 9.0), {0: 2})
    free, bound = (
        fit(parse_method("additive"), each).at_horizons(np.array([[0.0], [1]]))[..., 0]
        for each in (cohort, stated(cohort, x0={"direction": "up"}))
    )
    assert free[1, 1] < free[0, 1]
    # With hazards in proportion, these two ratios would be equal.
    early, late = np.log1p(-bound[1]) / np.log1p(-bound[0])
    assert early > 1.05 * late > 1.05


@pytest.mark.parametrize("spec", ["additive", "cox"])
def test_a_direction_binds_the_events_hazard_at_every_step_and_no_other_causes(spec):
    # x1 raises the event's hazard and lowers the other's. x0 raises both, against what is stated.
    cohort = stated(known_risks(800, causes=2)[0], x0={"direction": "down"}, x1={"direction": "up"})
    hazards = fit(parse_method(spec), cohort)._hazards
    for others in (0, np.nan):
        for column, sign, competing in ((0, -1, 1), (1, 1, -1)):
            patients = np.full((9, 5), others, float)
            patients[:, column] = np.linspace(-2, 2, 9)
            changes = np.diff(hazards.log_hazard_ratios(patients), axis=0)
            assert (sign * changes[:, 0]).min() > -1e-12
            assert competing * changes[:, 1].mean() > 0.02


@pytest.mark.parametrize("spec", ["additive", "cox"])
@pytest.mark.parametrize("copies", [1, 25])
def test_timed_intervals_cover_the_truth_with_copies_and_with_directions(spec, copies):
    rows = np.repeat(np.arange(200), copies)
    patients, risks = known_risks(25, seed=99)
    covered = []
    for seed in range(8):
        cohort = replace(known_risks(200, seed)[0].take(rows), group=rows)
        # x3 has no effect, so its coefficients are often at their bound.
        predictor = fit(parse_method(spec), stated(cohort, x0={"direction": "up"}, x3={"direction": "up"}))
        low, high = np.array(
            [predictor.explain(patient).interval for patient in cohort.ranges.clip(patients.values)]
        ).T
        covered.append((low <= risks[:, 0]) & (risks[:, 0] <= high))
    assert 0.8 < np.mean(covered) < 0.99


@pytest.mark.parametrize("spec", ["additive", "logistic", "cox"])
@pytest.mark.parametrize("rows", [2, 5, 30])
def test_a_poor_fold_with_directions_still_gives_an_answer(spec, rows):
    """It lacks levels; one variable is blank throughout, and another is constant but for blanks."""
    values = np.column_stack([np.arange(40.0), np.arange(40) % 2 * 2, np.arange(40.0), np.arange(40) // 35])
    values[:30, 2] = np.nan
    values[::4, 3] = np.nan
    cohort = timed_cohort(values, 1 + np.arange(40), np.arange(40) % 3, (20.0,), {1: 4, 3: 3}, causes=2)
    up = {"direction": "up"}
    cohort = stated(cohort, x0=up, x1=up, x2=up, x3={**up, "blank_is_finding": True})
    predictor = fit(parse_method(spec), cohort.take(np.arange(rows)))
    probabilities = predictor.at_horizons(values)
    assert ((probabilities > 0) & (probabilities < 1)).all()
    assert np.isfinite(predictor.explain(values[-1]).interval).all()
    assert all(np.isfinite(term["standard_error"]) for term in predictor.coefficients() or ())
