from dataclasses import replace

import numpy as np
import pytest

from bedside.methods import fit
from bedside.methods.catalogue import METHODS
from bedside.methods.prepare.row_keys import Purpose, fractions, in_canonical_order, row_keys
from bedside.methods.prepare.sampling import held_out_splits, subsample
from tests.cohorts import make_cohort, random_cohort


@pytest.mark.parametrize("name", METHODS)
def test_shuffled_rows_with_renumbered_ids_give_the_same_model(name):
    random = np.random.default_rng(0)
    # So coarse that many rows are alike, within a patient and between patients.
    values = random.integers(3, size=(300, 3)).astype(float)
    outcomes = values[:, 0] + random.logistic(size=300) > 1
    values[random.random(values.shape) < 0.1] = np.nan
    cohort = replace(make_cohort(values, outcomes), group=random.integers(200, size=300))
    shuffled = cohort.take(random.permutation(300))
    shuffled = replace(shuffled, group=random.permutation(200)[shuffled.group])
    first, second = (fit(METHODS[name](), each).probabilities(values) for each in (cohort, shuffled))
    assert np.array_equal(first, second)


def test_other_rows_keep_their_fold_and_their_place_in_a_sample_when_some_go():
    cohort = random_cohort(rows=1000, gaps=0.1)
    fewer = cohort.take(np.arange(10, 1000))
    for (_, before), (_, after) in zip(held_out_splits(cohort), held_out_splits(fewer), strict=True):
        assert len({*before.positions} & {*after.positions}) >= 188
    assert len({*subsample(cohort, 200).positions} & {*subsample(fewer, 200).positions}) >= 190


def test_rows_that_are_alike_get_independent_draws():
    cohort = make_cohort(np.zeros((4000, 1)), np.arange(4000) % 2)
    draws = np.hstack([fractions(row_keys(cohort, purpose), 2) for purpose in Purpose])
    assert draws.mean(axis=0) == pytest.approx(0.5, abs=0.02)
    assert np.corrcoef(draws.T) == pytest.approx(np.eye(draws.shape[1]), abs=0.06)


def test_the_order_that_stored_models_count_on_does_not_change():
    values = np.array([[0, 1.5], [np.nan, 2], [-3, 0], [7, 7], [7, 7], [1e9, 0.1]])
    assert in_canonical_order(make_cohort(values, np.arange(6) % 2)).positions.tolist() == [1, 3, 2, 0, 4, 5]
