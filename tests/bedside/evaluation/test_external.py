import json

import numpy as np
import pytest
from sklearn import metrics as sk

from bedside.answer import score
from bedside.evaluation.external import validate
from bedside.methods.catalogue import parse_method
from tests.cohorts import random_cohort

METHOD = parse_method("path")


@pytest.fixture(scope="module")
def predictor():
    return METHOD.fit(random_cohort(600))


def test_skill_is_measured_against_the_first_cohorts_base_rate(predictor):
    cohort = random_cohort(600, seed=1)
    cohort = cohort.take(np.flatnonzero((cohort.outcomes == 1) | (np.arange(600) % 2 == 0)))
    evaluation, columns = validate(predictor, METHOD, cohort)
    risks = score(predictor, cohort.values)[:, 1]
    metrics = evaluation["methods"][0]["metrics"]
    assert columns["p_c1"] == pytest.approx(risks)
    assert metrics["brier_skill"]["value"] == pytest.approx(
        1 - sk.brier_score_loss(cohort.outcomes, risks) / 0.25
    )
    # Twice the odds of the event, which the model cannot know of.
    assert metrics["calibration_intercept"]["low"] > 0
    assert evaluation["notes"] == []


def test_the_models_own_rows_are_called_out(predictor):
    evaluation, _ = validate(predictor, METHOD, predictor.cohort)
    assert "600 of the 600 rows are identical" in evaluation["notes"][0]


def test_an_absent_variable_is_named(predictor):
    cohort = random_cohort(seed=1)
    cohort.values[:, 2] = np.nan
    assert "'x2'" in validate(predictor, METHOD, cohort)[0]["notes"][0]


@pytest.mark.parametrize("rows", [1, 30])
def test_a_cohort_of_one_class_gives_plain_json(predictor, rows):
    cohort = random_cohort(seed=1)
    evaluation, _ = validate(predictor, METHOD, cohort.take(np.flatnonzero(cohort.outcomes)[:rows]))
    (report,) = json.loads(json.dumps(evaluation, allow_nan=False))["methods"]
    assert report["metrics"]["auc"]["value"] is None
    assert report["metrics"]["log_loss"]["value"] > 0
