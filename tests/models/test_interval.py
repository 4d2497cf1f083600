import pytest

from models.interval import beta_interval


def test_interval_matches_the_closed_form():
    # Beta(9, 1) has the distribution function x⁹.
    assert beta_interval(0.9, 10) == pytest.approx((0.05 ** (1 / 9), 0.95 ** (1 / 9)))


@pytest.mark.parametrize("probability", [1e-5, 1 - 1e-5])
def test_a_lopsided_interval_holds_its_mean_and_rules_nothing_out(probability):
    low, high = beta_interval(probability, 20)
    assert 0 < low <= probability <= high < 1
