import numpy as np
import pytest

from bedside.methods.prepare.impute import MAX_PASSES, impute
from tests.cohorts import random_cohort
from tests.naive import impute as naive

CARUANA = "2?965 ?8197 ?71?? 9?623 14856 926?2 ?3946 82?3? 5?3?7"


@pytest.mark.parametrize(("passes", "expected"), [(1, "455972219229"), (MAX_PASSES, "455972216389")])
def test_the_worked_example(passes, expected):
    values = np.array([[np.nan if cell == "?" else int(cell) for cell in row] for row in CARUANA.split()])
    filled = impute(values, np.ones(5, bool), passes=passes)
    assert filled[np.isnan(values)].tolist() == [int(cell) for cell in expected]


@pytest.mark.parametrize(("numbers", "categories"), [(3, 2), (0, 4), (1, 0)])
def test_matches_the_naive_twin(numbers, categories):
    values = random_cohort(40, numbers, categories, gaps=0.25, seed=numbers).values
    is_number = np.arange(numbers + categories) < numbers
    np.testing.assert_array_equal(impute(values, is_number), naive.impute(values, is_number, MAX_PASSES))


def test_a_large_table_is_filled_from_near_rows_and_its_known_cells_are_kept():
    random = np.random.default_rng(0)
    truth = random.normal(size=(6000, 1)) + random.normal(scale=0.1, size=(6000, 4))
    values = np.where(random.random(truth.shape) < 0.1, np.nan, truth)
    gaps = np.isnan(values)
    filled = impute(values, np.ones(4, bool))
    assert np.isnan(values).sum() == gaps.sum()
    np.testing.assert_array_equal(filled[~gaps], truth[~gaps])
    assert np.abs(filled - truth)[gaps].mean() < 0.2


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_do_not_matter(unit):
    values, is_number = random_cohort(40, 3, 0, gaps=0.2).values, np.ones(3, bool)
    np.testing.assert_array_equal(impute(values * unit, is_number), impute(values, is_number) * unit)


def test_a_column_known_in_one_row_of_many_still_has_a_donor():
    values = np.column_stack([np.arange(20_000.0), np.full(20_000, np.nan)])
    values[12_345, 1] = 7
    assert (impute(values, np.ones(2, bool))[:, 1] == 7).all()
