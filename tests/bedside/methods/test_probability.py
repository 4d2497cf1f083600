import numpy as np
import pytest

from bedside.methods import fit
from bedside.methods.catalogue import parse_method
from bedside.methods.probability import beta_interval
from tests.cohorts import make_cohort
from tests.naive.conditions import meeting
from tests.unlimited import answer


def test_interval_matches_the_closed_form():
    # Beta(9, 1) has the distribution function x⁹.
    assert beta_interval(0.9, 10) == pytest.approx((0.05 ** (1 / 9), 0.95 ** (1 / 9)))


@pytest.mark.parametrize("probability", [1e-5, 1 - 1e-5])
def test_a_lopsided_interval_holds_its_mean_and_rules_nothing_out(probability):
    low, high = beta_interval(probability, 20)
    assert 0 < low <= probability <= high < 1


@pytest.mark.parametrize(("method", "least"), [("path", 0.85), ("rules", 0.85), ("cart", 0.75)])
def test_the_interval_mostly_holds_the_true_rate_of_the_chosen_group(method, least):
    held = []
    for seed in range(60):
        random = np.random.default_rng(seed)
        values = random.normal(size=(6000, 5)).round(2)
        risks = 1 / (1 + np.exp(values[:, 0] - values[:, 1]))
        population = make_cohort(values, random.random(len(risks)) < risks)
        predictor = fit(parse_method(method), population.take(np.arange(300)))
        for patient in values[-8:]:
            result = answer(predictor, patient)
            group = (result.get("paths") or result["rules"])[0]
            low, high = result["interval"]
            held.append(low <= risks[meeting(population.schema, values, group["conditions"])].mean() <= high)
    assert np.mean(held) >= least
