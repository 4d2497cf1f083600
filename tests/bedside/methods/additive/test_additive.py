import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from bedside.methods import fit
from bedside.methods.additive import regression
from bedside.methods.additive.factors import Factors
from bedside.methods.additive.method import Additive
from bedside.methods.additive.terms import Terms
from bedside.methods.prepare.grid import Grid
from bedside.methods.probability import log_odds, softmax
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import answer, score


def expanded(cohort):
    grid = Grid.of(cohort, np.arange(cohort.values.shape[1]), 12)
    terms, positions = Terms.of(grid, cohort), grid.positions(cohort.values)
    return terms, positions, terms.at(positions)


def simulate(truth, rows, seed, width=3):
    random = np.random.default_rng(seed)
    values = random.normal(size=(rows, width))
    risks = 1 / (1 + np.exp(-truth(values.T)))
    return make_cohort(values, random.random(rows) < risks), risks


def test_terms_have_a_mean_of_zero():
    assert expanded(random_cohort(gaps=0.2))[2].mean(axis=0) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("classes", [2, 4])
def test_with_fixed_penalties_the_regression_is_scikit_learns(classes, monkeypatch):
    monkeypatch.setattr(regression.Prior, "variances", lambda prior: np.full(len(prior._kinds), 0.2))
    monkeypatch.setattr(regression, "STEPS", 40)
    cohort = random_cohort(classes=classes)
    terms, _, design = expanded(cohort)
    with_ones = np.column_stack([design, np.ones(len(design))])
    fitted = regression.fit_logistic(terms, design, cohort.outcomes, cohort.base_rates, 1)
    theirs = LogisticRegression(C=0.2, tol=1e-8, max_iter=1000).fit(design, cohort.outcomes)
    ours = softmax(with_ones @ fitted.coefficients.T)
    assert ours == pytest.approx(theirs.predict_proba(design), abs=1e-3)


def test_summing_out_is_gaussian_conditioning():
    terms, positions, design = expanded(random_cohort(rows=80, numbers=6, gaps=0.3))
    factors = Factors.of(terms, design, positions)
    coefficients = np.random.default_rng(0).normal(size=(2, len(terms)))
    contributions, variances = factors.marginalise(design, positions, coefficients)
    filled = design.copy()
    factors.impute(filled, positions)
    shared = factors.loadings @ factors.loadings.T
    for row, position in enumerate(positions):
        unknown = np.isnan(position)[terms.features]
        known = np.ix_(~unknown, ~unknown)
        across = shared[np.ix_(~unknown, unknown)]
        slopes = np.linalg.solve((shared + np.diag(factors.noise))[known], across)
        left = (shared + np.diag(factors.residuals))[np.ix_(unknown, unknown)] - across.T @ slopes
        assert filled[row, unknown] == pytest.approx(design[row, ~unknown] @ slopes)
        assert contributions[row].sum(axis=0) == pytest.approx(coefficients @ filled[row])
        assert variances[row] == pytest.approx(sum(own @ left @ own for own in coefficients[:, unknown]))


def test_recovers_a_curve_and_ignores_noise():
    def truth(x):
        return x[0] ** 2 - 1 + x[1]

    predictor = fit(Additive(pairs=0), simulate(truth, 4000, seed=0)[0])
    patients, risks = simulate(truth, 500, seed=1)
    assert np.abs(score(predictor, patients.values)[:, 1] - risks).mean() < 0.03
    contributions = answer(predictor, np.array([0.0, 1.5, 1.5]))["contributions"]
    assert contributions == pytest.approx({"x0": -1, "x1": 1.5, "x2": 0}, abs=0.2)


def test_finds_an_interaction_and_invents_none():
    def truth(x):
        return x[0] * x[1] + x[2]

    cohort, (patients, risks) = simulate(truth, 4000, seed=0)[0], simulate(truth, 500, seed=1)
    errors = [
        np.abs(score(fit(Additive(pairs=most), cohort), patients.values)[:, 1] - risks).mean()
        for most in (48, 0)
    ]
    assert errors[0] < 0.045 < 0.09 < errors[1]
    found = [Additive().learn(simulate(lambda x: x[0] + x[1], 500, seed, width=8)[0]) for seed in range(10)]
    assert sum(len(learnt["pairs/means"]) for learnt in found) <= 1


def test_a_difference_in_log_odds_is_the_difference_in_contributions():
    cohort, _ = simulate(lambda x: x[0] * x[1] + x[2], 1000, seed=0)
    first, second = (answer(fit(Additive(), cohort), cohort.values[row]) for row in (0, 1))
    odds = [log_odds(result["probabilities"]["c1"]) for result in (first, second)]
    sums = [sum(result["contributions"].values()) for result in (first, second)]
    assert odds[0] - odds[1] == pytest.approx(sums[0] - sums[1])


def test_a_known_variable_speaks_for_an_unknown_one_that_follows_it():
    random = np.random.default_rng(0)
    cause = random.normal(size=3000)
    values = np.column_stack([cause, cause + 0.5 * random.normal(size=3000)])
    cohort = make_cohort(values, 2 * cause + random.logistic(size=3000) > 0)
    refitted = LogisticRegression().fit(values[:, 1:], cohort.outcomes)
    patients = np.array([[np.nan, -1.0], [np.nan, 0.3], [np.nan, 1.5]])
    assert score(fit(Additive(), cohort), patients) == pytest.approx(
        refitted.predict_proba(patients[:, 1:]), abs=0.04
    )


def test_learns_a_category_with_hundreds_of_levels():
    random = np.random.default_rng(0)
    levels, effects = random.integers(300, size=9000), random.normal(scale=1.5, size=300)
    cohort = make_cohort(levels[:, None], effects[levels] + random.logistic(size=9000) > 0, {0: 300})
    risks = score(fit(Additive(), cohort), np.arange(300.0)[:, None])[:, 1]
    assert np.corrcoef(np.log(risks / (1 - risks)), effects)[0, 1] > 0.9
