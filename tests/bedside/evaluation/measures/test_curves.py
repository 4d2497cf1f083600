import numpy as np
import pytest
from sklearn import calibration
from sklearn import metrics as sk

from bedside.evaluation.measures.curves import ROC_POINTS, calibration_curve, decision_curve, roc_curve
from tests.predictions import make_predictions, random_predictions


def column(points, name):
    return [point[name] for point in points]


def test_the_calibration_curve_agrees_with_scikit_learn():
    made = random_predictions(1000)
    observed, predicted = calibration.calibration_curve(
        made.events, made.risks, n_bins=10, strategy="quantile"
    )
    points = calibration_curve(made)
    assert column(points, "observed") == pytest.approx(observed)
    assert column(points, "predicted") == pytest.approx(predicted)
    assert all(point["low"] < point["observed"] < point["high"] for point in points)


def test_equal_risks_make_one_calibration_point():
    (point,) = calibration_curve(make_predictions(np.full(300, 0.2), np.arange(300) % 2))
    assert (point["patients"], point["observed"]) == (300, 0.5)


def test_a_short_roc_curve_is_scikit_learns():
    made = random_predictions(ties=True)
    alarms, hits, thresholds = sk.roc_curve(made.events, made.risks, drop_intermediate=False)
    points = roc_curve(made)
    assert column(points, "false_positive_rate") == pytest.approx(alarms)
    assert column(points, "true_positive_rate") == pytest.approx(hits)
    assert column(points, "threshold") == [None, *thresholds[1:]]


def test_a_long_roc_curve_is_thinned_and_keeps_its_area():
    made = random_predictions(20_000)
    points = roc_curve(made)
    area = sk.auc(column(points, "false_positive_rate"), column(points, "true_positive_rate"))
    assert len(points) <= ROC_POINTS
    assert area == pytest.approx(sk.roc_auc_score(made.events, made.risks), abs=2e-4)


def test_net_benefit_recounts_at_every_threshold():
    made = random_predictions(ties=True)
    for point in decision_curve(made):
        acted, odds = made.risks >= point["threshold"], point["threshold"] / (1 - point["threshold"])
        gains = np.where(made.events, 1, -odds)
        assert point["net_benefit"] == pytest.approx((gains * acted).mean())
        assert point["treat_all"] == pytest.approx(gains.mean())
