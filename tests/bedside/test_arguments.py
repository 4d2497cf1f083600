"""The Python API works with what people pass it, or says what to give."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bedside
from tests.tables import ward

PATIENT = {"age": 71, "urea": 12.1, "coma": "Coma"}
FRAME = pd.DataFrame(ward())


@pytest.fixture(scope="module")
def model():
    return bedside.fit(bedside.read_cohort(FRAME, "died"), "logistic")


def test_one_patient_may_be_a_frame_or_a_row(model):
    frame = pd.DataFrame([PATIENT]).astype({"urea": "float32"})
    for patient in (frame, frame.iloc[0], pl.DataFrame([PATIENT])):
        assert model.explain(patient) == model.explain(PATIENT)
    with pytest.raises(bedside.BadInput, match="60 rows"):
        model.explain(FRAME)


def test_patients_may_be_dicts(model):
    risk = pytest.approx(model.explain(PATIENT)["probabilities"]["yes"], abs=1e-4)
    for patients in (PATIENT, pd.Series(PATIENT), [PATIENT], {name: [v] for name, v in PATIENT.items()}):
        assert model.predict(patients)["p_yes"].to_list() == [risk]
    scored = model.predict([PATIENT | {"age": True}, PATIENT, PATIENT | {"age": "old"}])
    assert scored["error"].is_null().to_list() == [False, True, False]


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda model: bedside.validate(model, FRAME), "read_cohort"),
        (lambda model: bedside.validate(model.cohort, model), "bedside.fit"),
        (lambda model: bedside.validate("ward.bedside", model.cohort), "bedside.load"),
        (lambda model: bedside.recalibrate(model, "ward.csv"), "read_cohort"),
        (lambda model: bedside.recalibrate(bedside.Classifier(), model.cohort), "model_"),
        (lambda model: bedside.evaluate(FRAME), "read_cohort"),
        (lambda model: bedside.evaluate(model.cohort, outside=FRAME), "read_cohort"),
        (lambda model: bedside.evaluate(model.cohort, model), "bedside.validate"),
        (lambda model: bedside.fit(model.cohort, ["cart"]), "one method"),
        (lambda model: model.predict(np.zeros((2, 3))), "frame"),
        (lambda model: model.predict(model.cohort), "frame"),
        (lambda model: model.explain([71, 12.1]), "dict"),
    ],
)
def test_a_wrong_argument_is_told_what_to_give(model, call, advice):
    with pytest.raises(TypeError, match=advice):
        call(model)


@pytest.mark.parametrize(("fitted", "given"), [(bool, int), (int, bool), (bool, float)])
def test_the_classifier_takes_true_and_one_alike(fitted, given):
    X = pd.DataFrame({"shock": [1] * 30 + [0] * 30})
    classifier = bedside.Classifier("logistic").fit(X.astype(fitted), [1] * 25 + [0] * 30 + [1] * 5)
    risks = classifier.predict_proba(X.astype(given))[:, 1]
    assert risks.tolist() == classifier.predict_proba(X.astype(fitted))[:, 1].tolist()
    assert risks[0] > 0.7 > 0.3 > risks[-1]


def test_the_classifier_reads_durations_in_the_unit_of_its_fit():
    X = pd.DataFrame({"wait": [timedelta(hours=hours) for hours in range(1, 61)]})
    classifier = bedside.Classifier("logistic").fit(X, [k % 7 < k // 10 for k in range(60)])
    # Alone, 48 hours would be read as 2 days.
    assert classifier.predict_proba(X[47:48])[0] == pytest.approx(classifier.predict_proba(X)[47])
