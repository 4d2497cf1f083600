import numpy as np
import pytest

import bedside
from bedside.evaluation.too_good import carrying_variables, looks_too_good
from tests.cohorts import make_cohort


@pytest.mark.parametrize(
    ("value", "low", "expected"),
    [(0.95, 0.9, True), (0.949, 0.94, False), (0.97, 0.89, False), (None, None, False)],
)
def test_a_high_auc_is_suspect_only_if_it_is_not_luck(value, low, expected):
    assert looks_too_good({"value": value, "low": low, "high": 1.0}) == expected


def test_a_pair_that_leaks_only_together_is_named_and_an_honest_study_is_left_alone():
    random = np.random.default_rng(0)
    values = random.normal(size=(600, 8))
    died = values[:, 0] + random.normal(size=600) > 0.5
    honest = bedside.evaluate(make_cohort(values, died), "logistic", folds=3)
    assert "too good" not in honest["conclusion"]
    # As the age at exit, less the age at entry, gives away an early death.
    values[:, 5] = values[:, 3] + 0.1 * random.normal(size=600) - 0.5 * died
    leaky = bedside.evaluate(make_cohort(values, died), "logistic", folds=3)
    assert sorted(leaky["methods"][0]["carried_by"]) == ["x3", "x5"]
    assert "may be too good to be true. It rests most on 'x" in leaky["conclusion"]


def test_a_leak_through_blanks_is_named():
    random = np.random.default_rng(0)
    values = random.normal(size=(400, 5))
    died = random.random(400) < 0.3
    values[died, 2] = np.nan
    risks = np.where(died, 0.95, 0.02)
    assert carrying_variables(make_cohort(values, died), risks) == ["x2"]
