import numpy as np
import pytest

from bedside.methods.prepare.screen import rank_variables, screen_variables, univariate_log_bayes_factors
from tests.cohorts import make_cohort
from tests.naive.scores import log_marginal


def test_signals_of_every_shape_outrank_noise():
    random = np.random.default_rng(0)
    outcomes = random.integers(2, size=300)
    values = random.normal(size=(300, 200))
    values[:, 10] = np.exp(3 * (values[:, 10] + outcomes))
    values[:, 20] *= 1 + 2 * outcomes
    values[:, 30] = np.where(random.random(300) < 0.5, outcomes, 2)
    values[(outcomes == 1) & (random.random(300) < 0.5), 40:42] = np.nan
    values[:, 50] = 7
    cohort = make_cohort(values, outcomes, levels={30: 3}, findings=(40,))
    assert screen_variables(cohort, 4).tolist() == [10, 20, 30, 40]
    assert rank_variables(cohort)[-1] == 50


def test_a_category_scores_its_bayes_factor_on_the_known_rows():
    cohort = make_cohort([[0], [0], [0], [1], [1], [np.nan]], [0, 0, 1, 1, 1, 0], levels={0: 2})
    expected = log_marginal([2, 1]) + log_marginal([0, 2]) - log_marginal([2, 3])
    assert univariate_log_bayes_factors(cohort) == pytest.approx([expected])
