import numpy as np
import pytest

from bedside.kernels.bits import class_counts, one_hot, pack


@pytest.mark.parametrize("size", [1, 63, 64, 65, 1000])
def test_counts_match_counting_row_by_row(size):
    random = np.random.default_rng(size)
    rows, tests = random.random(size) < 0.7, random.random((5, size)) < 0.5
    outcomes = random.integers(3, size=size)
    expected = [[np.sum(rows & test & (outcomes == k)) for k in range(3)] for test in tests]
    assert class_counts(pack(rows), pack(tests), one_hot(outcomes, 3)).tolist() == expected
