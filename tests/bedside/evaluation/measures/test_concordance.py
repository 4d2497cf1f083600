from dataclasses import replace

import numpy as np
import pytest

from bedside.data import FollowUp
from bedside.evaluation.measures.concordance import concordance
from bedside.evaluation.measures.predictions import HeldOutPredictions


def test_class_weights_equal_repeated_rows():
    random = np.random.default_rng(0)
    risks = random.random(200)
    follow_up = FollowUp(random.exponential(1 / (0.2 + risks)), random.integers(2, size=200), 2, 3)
    predictions = HeldOutPredictions.over_time(risks, follow_up, 1.0, 0)
    weighted = replace(predictions, class_weights=np.array([3.0, 1.0]))
    repeated = predictions.take(np.repeat(np.arange(200), np.where(predictions.events, 1, 3)))
    assert concordance(weighted).value == pytest.approx(concordance(repeated).value)
