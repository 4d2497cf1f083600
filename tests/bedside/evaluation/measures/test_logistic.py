import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from bedside.evaluation.measures.logistic import fit_logistic


@pytest.mark.parametrize("precisions", [(0, 0), (0.5, 16)])
@pytest.mark.parametrize("offset", [0, -15])
def test_the_fit_minimises_the_penalised_deviance_even_from_far_away(precisions, offset):
    random = np.random.default_rng(0)
    terms = np.stack([np.ones(300), random.normal(size=300)])
    events = random.random(300) < expit(terms[1] - 1)
    weights = random.uniform(0.2, 3, 300)
    precisions = np.array(precisions, float)

    def loss(coefficients):
        log_odds = offset + coefficients @ terms
        return precisions @ coefficients**2 / 2 - weights @ log_expit(np.where(events, log_odds, -log_odds))

    fit = fit_logistic(terms, np.full(300, offset), events, weights, precisions)
    assert fit.has_converged
    assert fit.coefficients == pytest.approx(minimize(loss, [-offset, 0]).x, abs=1e-4)
