import numpy as np
import pytest

from bedside.methods.prepare.grid import Grid
from tests.cohorts import make_cohort, random_cohort


def test_a_position_runs_straight_between_knots_and_is_level_beyond_them():
    grid = Grid.of(random_cohort(gaps=0.1), np.arange(7), 10)
    patients = random_cohort(gaps=0.1, seed=1).values * [2, 2, 2, 2, 1, 1, 1]
    expected = patients.copy()
    for feature in range(4):
        expected[:, feature] = np.interp(patients[:, feature], grid.knots_of(feature), np.arange(10))
    assert grid.positions(patients) == pytest.approx(expected, nan_ok=True)


def test_a_rarely_raised_number_is_kept_and_a_constant_is_not():
    values = np.zeros((1000, 2))
    values[:2, 1] = 5
    grid = Grid.of(make_cohort(values, np.arange(1000) % 2), np.arange(2), 10)
    assert grid.bins.names == ["x1"]
    assert grid.knots.tolist() == [0, 5]
