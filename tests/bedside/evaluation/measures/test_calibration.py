import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

from bedside.evaluation.measures.calibration import cal, calibration_intercept, calibration_slope
from tests.predictions import make_predictions, random_predictions


def test_cal_of_a_worked_example():
    assert cal(make_predictions([0.1, 0.4, 0.6, 0.9], [0, 0, 1, 1]), window=2).value == pytest.approx(1 / 6)


@pytest.mark.parametrize("rows", [40, 350])
def test_cal_with_ties_matches_its_definition(rows):
    made = random_predictions(rows, ties=True)
    risks = np.sort(made.risks)
    rates = np.array([made.events[made.risks == risk].mean() for risk in risks])
    runs = [slice(start, start + 100) for start in range(max(1, rows - 99))]
    assert cal(made).value == pytest.approx(np.mean([abs((risks - rates)[run].mean()) for run in runs]))


def test_repeats_do_not_shorten_the_runs_of_cal():
    once = random_predictions(1000)
    often = make_predictions(np.tile(once.risks, 10), np.tile(once.outcomes, 10), repeats=10)
    assert cal(often).value == pytest.approx(cal(once).value, rel=0.03)


@pytest.mark.parametrize("sharpen", [0.01, 1, 6])
def test_slope_and_intercept_are_the_maximum_likelihood_fits(sharpen):
    made = random_predictions(sharpen=sharpen)
    log_odds = logit(made.risks.clip(1e-12, 1 - 1e-12))
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(
        log_odds[:, None], made.events
    )
    shift = brentq(lambda shift: (expit(log_odds + shift) - made.events).sum(), -30, 30)
    assert calibration_slope(made).value == pytest.approx(fit.coef_[0, 0], rel=1e-5)
    assert calibration_intercept(made).value == pytest.approx(shift, abs=1e-6)


def test_the_intercept_is_found_far_from_zero():
    made = make_predictions(np.full(100, 1e-9), np.arange(100) % 2)
    assert calibration_intercept(made).value == pytest.approx(-logit(1e-9))


@pytest.mark.parametrize("risks", [[0.1, 0.2, 0.8, 0.9], [0.3] * 4, [0.1, 0.5, 0.5, 0.9]])
def test_no_slope_fits_separated_or_constant_risks(risks):
    assert calibration_slope(make_predictions(risks, [0, 0, 1, 1])) is None
