import numpy as np
import pytest
from scipy import stats

from bedside.evaluation.measures.comparisons import compare_by_patient
from bedside.evaluation.scored import Scored
from tests.predictions import make_predictions, random_predictions


def test_models_that_scored_everyone_get_a_paired_t_test_and_delongs():
    first = random_predictions(300)
    second = make_predictions(0.7 * first.risks + 0.3 * np.random.default_rng(1).random(300), first.outcomes)
    methods = [Scored(name, None, [], one.probabilities, one) for name, one in (("a", first), ("b", second))]
    found = compare_by_patient(methods, np.arange(300).reshape(10, 30))[0]["differences"]

    losses = [-np.log(one.probabilities[np.arange(300), one.outcomes]) for one in (first, second)]
    assert found["log_loss"]["corrected_t_p"] == pytest.approx(stats.ttest_rel(*losses).pvalue)
    wins = [one.risks[one.events][:, None] > one.risks[~one.events] for one in (first, second)]
    gaps = wins[0].astype(float) - wins[1]
    error = np.sqrt(sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1)))
    assert found["auc"]["value"] == pytest.approx(gaps.mean())
    assert found["auc"]["high"] - gaps.mean() == pytest.approx(1.96 * error, rel=0.02)
