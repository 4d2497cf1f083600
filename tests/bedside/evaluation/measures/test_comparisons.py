import numpy as np
import pytest
from scipy import stats

from bedside.evaluation.measures.comparisons import compare_by_patient, paired_difference
from bedside.evaluation.pooling import ScoredMethod
from tests.predictions import make_predictions, random_predictions


def test_independent_pairs_agree_with_scipy():
    first, second = np.random.default_rng(0).normal([[0.5], [0]], size=(2, 20))
    found, t_test = paired_difference(first - second), stats.ttest_rel(first, second)
    assert found["wilcoxon_p"] == pytest.approx(stats.wilcoxon(first, second).pvalue)
    assert found["paired_t_p"] == found["corrected_t_p"] == pytest.approx(t_test.pvalue)
    assert (found["low"], found["high"]) == pytest.approx(t_test.confidence_interval())


def test_shared_training_rows_keep_repeats_from_buying_significance():
    folds = np.random.default_rng(0).normal(0.3, size=10)
    repeated = paired_difference(np.tile(folds, 20), test_to_training_ratio=1 / 9)
    assert repeated["paired_t_p"] < 1e-6
    t = folds.mean() / np.sqrt((1 / 200 + 1 / 9) * np.tile(folds, 20).var(ddof=1))
    assert repeated["corrected_t_p"] == pytest.approx(2 * stats.t.sf(t, 199))
    assert repeated["corrected_t_p"] > 0.1


def test_identical_methods_and_undefined_folds_give_no_nan():
    same = paired_difference(np.array([0, 0, np.nan, 0]))
    assert (same["value"], same["folds"], same["wilcoxon_p"], same["paired_t_p"]) == (0, 3, 1, None)
    assert paired_difference(np.array([np.nan]))["value"] is None


def test_models_that_scored_everyone_get_a_paired_t_test_and_delongs():
    first = random_predictions(300)
    second = make_predictions(0.7 * first.risks + 0.3 * np.random.default_rng(1).random(300), first.outcomes)
    methods = [
        ScoredMethod(name, None, [], one.probabilities, one) for name, one in (("a", first), ("b", second))
    ]
    found = compare_by_patient(methods, np.arange(300).reshape(10, 30))[0]["differences"]

    losses = [-np.log(one.probabilities[np.arange(300), one.outcomes]) for one in (first, second)]
    assert found["log_loss"]["corrected_t_p"] == pytest.approx(stats.ttest_rel(*losses).pvalue)
    wins = [one.risks[one.events][:, None] > one.risks[~one.events] for one in (first, second)]
    gaps = wins[0].astype(float) - wins[1]
    error = np.sqrt(sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1)))
    assert found["auc"]["value"] == pytest.approx(gaps.mean())
    assert found["auc"]["high"] - gaps.mean() == pytest.approx(1.96 * error, rel=0.02)
