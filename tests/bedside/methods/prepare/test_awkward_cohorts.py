"""What folds and omic tables bring, for the methods that screen, cut and tune as they fit."""

import numpy as np
import pytest

from bedside.methods import fit
from bedside.methods.baselines.cart import Cart
from bedside.methods.baselines.logistic import Logistic
from bedside.methods.paths.method import DecisionPath
from bedside.methods.rules.method import BayesianRules
from tests.cohorts import make_cohort, random_cohort
from tests.unlimited import answer, score

pytestmark = pytest.mark.parametrize(
    "method",
    [
        DecisionPath(),
        DecisionPath(criterion="bayes"),
        BayesianRules(),
        BayesianRules(structure="global", search="beam"),
        Logistic(),
        Cart(),
    ],
    ids=["path", "bayes", "rules", "global", "logistic", "cart"],
)
WHOLE = random_cohort(150, classes=3, gaps=0.1)
FOLDS = {
    "no event": WHOLE.outcomes != 1,
    "one class": WHOLE.outcomes == 2,
    "no first level": WHOLE.values[:, 4] != 0,
    "a blank column": np.isnan(WHOLE.values[:, 0]),
    "two rows": np.arange(150) < 2,
    "one row": np.arange(150) < 1,
}


@pytest.mark.parametrize("fold", FOLDS)
def test_a_thin_fold_still_answers(method, fold):
    predictor = fit(method, WHOLE.take(np.flatnonzero(FOLDS[fold])))
    probabilities = score(predictor, WHOLE.values[:10])
    assert ((probabilities > 0) & (probabilities < 1)).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    for patient, expected in zip(WHOLE.values, probabilities, strict=False):
        result = answer(predictor, patient)
        assert list(result["probabilities"].values()) == expected.tolist()
        assert 0 < result["interval"][0] <= expected[1] <= result["interval"][1] < 1


def test_nothing_known_gives_the_base_rate(method):
    result = answer(fit(method, WHOLE), np.full(7, np.nan))
    assert result["probabilities"]["c1"] == pytest.approx(result["base_rate"])


def test_a_wide_cohort_is_screened_and_says_so(method):
    random = np.random.default_rng(0)
    outcomes = np.arange(140) % 2
    values = random.normal(size=(140, 1500))
    values[:, -10:] += 3 * outcomes[:, None]
    predictor = fit(method, make_cohort(values[:60], outcomes[:60]))
    assert (score(predictor, values[60:]).argmax(axis=1) == outcomes[60:]).mean() > 0.8
    assert "1,500 variables" in answer(predictor, values[60])["notes"][0]
