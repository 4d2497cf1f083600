import numpy as np
import pytest
from scipy.stats import binomtest

from bedside.evaluation.measures.metrics import METRICS, metrics_of
from tests.predictions import make_predictions, random_predictions


@pytest.mark.parametrize("classes", [2, 3])
def test_intervals_cover_the_true_value_about_95_times_in_100(classes):
    # CAL has no value apart from a sample size, so its truth is its mean at this size.
    truth = {name: e["value"] for name, e in metrics_of(random_predictions(100_000, classes, 999, 2)).items()}
    samples = [metrics_of(random_predictions(400, classes, seed, 2)) for seed in range(200)]
    truth["cal"] = np.mean([sample["cal"]["value"] for sample in samples])
    for name in METRICS:
        covered = np.mean([sample[name]["low"] <= truth[name] <= sample[name]["high"] for sample in samples])
        assert 0.9 <= covered <= 0.99, name


@pytest.mark.parametrize("wrong", [0, 3, 150])
def test_the_error_rate_has_wilsons_interval(wrong):
    found = metrics_of(make_predictions(np.full(500, 0.1), (np.arange(500) < wrong).astype(int)))["error"]
    expected = binomtest(wrong, 500).proportion_ci(method="wilson")
    assert (found["low"], found["high"]) == pytest.approx(expected, abs=3e-4)


def test_a_perfect_auc_on_few_events_is_not_certain():
    found = metrics_of(make_predictions([0.1] * 95 + [0.9] * 5, [0] * 95 + [1] * 5))["auc"]
    assert found["value"] == pytest.approx(1)
    assert 0.4 < found["low"] < 0.8


def test_scoring_the_same_patients_again_adds_no_precision():
    once = random_predictions()
    often = make_predictions(np.tile(once.risks, 5), np.tile(once.outcomes, 5), np.tile(once.clusters, 5), 5)
    for name, found in metrics_of(often).items():
        assert found == pytest.approx(metrics_of(once)[name], rel=0.05 if name == "cal" else 1e-6)


def test_one_cluster_gives_a_value_and_no_interval():
    found = metrics_of(make_predictions([0.2, 0.7], [0, 1], clusters=np.zeros(2, dtype=int)))
    assert found["auc"] == {"value": 1.0, "low": None, "high": None}
