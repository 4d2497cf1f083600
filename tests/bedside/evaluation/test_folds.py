import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

from bedside.evaluation.folds import grouped_folds, stratified_folds, stratified_order


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_stratified_folds_are_scikit_learns():
    random = np.random.default_rng(0)
    for _ in range(200):
        shares = random.dirichlet(np.full(random.integers(2, 8), 0.5))
        outcomes = random.choice(len(shares), size=random.integers(20, 400), p=shares)
        count, seed = random.integers(2, np.bincount(outcomes).max() + 1), int(random.integers(2**32))
        folds = stratified_folds(outcomes, count, seed)
        expected = StratifiedKFold(count, shuffle=True, random_state=seed).split(outcomes, outcomes)
        assert [list(np.flatnonzero(folds == k)) for k in range(count)] == [
            list(rows) for _, rows in expected
        ]


@pytest.mark.parametrize("group_count", [200, 9_000])
def test_grouped_folds_keep_groups_whole_and_classes_even(group_count):
    random = np.random.default_rng(0)
    groups = random.permutation(np.arange(30_000) % group_count)
    outcomes = (random.random(30_000) < random.beta(1, 9, group_count)[groups]).astype(int)
    folds = grouped_folds(outcomes, groups, 5, seed=0)
    assert len(set(zip(groups, folds, strict=True))) == group_count
    assert np.bincount(folds) == pytest.approx(6_000, rel=0.03)
    assert np.bincount(folds, outcomes) == pytest.approx(outcomes.sum() / 5, rel=0.03)


def test_as_many_folds_as_sites_holds_out_each_site():
    groups = np.repeat([0, 1, 2], [50, 3, 3])
    folds = grouped_folds(np.repeat([0, 1, 1], [50, 3, 3]), groups, 3, seed=0)
    assert sorted(np.bincount(folds)) == [3, 3, 50]


def test_the_seed_changes_how_equal_groups_are_dealt():
    outcomes, groups = np.arange(400) % 2, np.arange(400) // 2
    assert (grouped_folds(outcomes, groups, 5, 0) != grouped_folds(outcomes, groups, 5, 1)).any()


def test_every_leading_part_of_the_order_is_in_proportion():
    outcomes = np.repeat([0, 2, 3], [700, 290, 10])
    order = stratified_order(outcomes, seed=0)
    assert sorted(order) == list(range(1000))
    for size in (3, 64, 128, 500):
        counts = np.bincount(outcomes[order[:size]])[[0, 2, 3]]
        assert counts.min() >= 1
        assert counts == pytest.approx(np.array([0.7, 0.29, 0.01]) * size, abs=2)
