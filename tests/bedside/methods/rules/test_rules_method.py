from itertools import product

import numpy as np
import pytest

from bedside.methods import fit
from bedside.methods.baselines.cart import Cart
from bedside.methods.rules.method import BayesianRules
from tests.cohorts import make_cohort, random_cohort
from tests.naive.conditions import meeting, recount
from tests.unlimited import answer, score

RULES = [
    BayesianRules(structure=structure, search=search, strength=8)
    for structure, search in product(["graph", "tree", "global"], ["parallel", "greedy", "beam"])
]


def gappy_cohort():
    """Blanks in x0 and x4 are findings, and do foretell the outcome."""
    made = random_cohort(1500, gaps=0.05, classes=3)
    made.values[(made.outcomes == 0) & (np.arange(1500) % 4 == 0), 0] = np.nan
    made.values[(made.outcomes == 2) & (np.arange(1500) % 5 == 0), 4] = np.nan
    return make_cohort(made.values, made.outcomes, {4: 3, 5: 3, 6: 3}, findings=(0, 4))


@pytest.mark.parametrize("method", [*RULES, BayesianRules(), Cart()], ids=repr)
def test_rules_recount_and_cover_each_complete_patient_once(method):
    cohort = gappy_cohort()
    predictor = fit(method, cohort)
    rules = predictor.rule_set()
    patients = random_cohort(300, seed=1).values
    patients[::3, 0] = patients[::4, 4] = np.nan
    met = np.array([meeting(cohort.schema, patients, rule["conditions"]) for rule in rules])
    assert (met.sum(axis=0) == 1).all()
    by_hand = [list(rules[rule]["probabilities"].values()) for rule in met.argmax(axis=0)]
    assert score(predictor, patients) == pytest.approx(np.array(by_hand))
    assert any(condition.get("missing") for rule in rules for condition in rule["conditions"])
    for rule in rules:
        counts, best = recount(cohort, rule["conditions"]), rule["probabilities"][rule["predicts"]]
        assert rule["counts"] == counts
        assert counts[rule["predicts"]] == max(counts.values())
        assert rule["certainty_factor"] == pytest.approx(best / (1 - best))
        assert rule["true_positives"] == counts[rule["predicts"]]
        assert rule["true_positives"] + rule["false_positives"] == sum(counts.values())
        assert rule["coverage"] == sum(counts.values()) / len(cohort)


def test_a_patient_with_gaps_gets_the_mix_of_the_rules_still_possible():
    cohort = random_cohort(1000, gaps=0.05)
    predictor, mixed = fit(BayesianRules(), cohort), 0
    for patient in cohort.ranges.clip(random_cohort(40, gaps=0.15, seed=1).values):
        known = {f"x{column}" for column in np.flatnonzero(~np.isnan(patient))}
        possible = [
            rule
            for rule in predictor.rule_set()
            if meeting(
                cohort.schema, patient[None], [c for c in rule["conditions"] if c["variable"] in known]
            )
        ]
        result = answer(predictor, patient)
        assert result["rules"] == possible
        risks = [rule["probabilities"]["c1"] for rule in possible]
        expected = np.average(risks, weights=[rule["coverage"] + 1e-12 for rule in possible])
        assert result["probabilities"]["c1"] == pytest.approx(expected)
        mixed += len(possible) > 1
    assert mixed > 10


@pytest.mark.parametrize("search", ["parallel", "greedy", "beam"])
def test_a_known_graph_is_recovered(search):
    random = np.random.default_rng(0)
    values = random.integers(2, size=(6000, 6))
    high = (values[:, 0] & values[:, 1]) | (~values[:, 0] & values[:, 2])
    cohort = make_cohort(values, random.random(6000) < np.where(high, 0.8, 0.2), dict.fromkeys(range(6), 2))
    predictor = fit(BayesianRules(structure="graph", search=search, estimate="paper"), cohort)
    risks = score(predictor, cohort.values)[:, 1]
    for leaf in (0, 1):
        others, events = np.bincount(cohort.outcomes[high == leaf]).tolist()
        assert risks[high == leaf] == pytest.approx((events + 1) / (events + others + 2))
        pooled = answer(predictor, cohort.values[high == leaf][0])["rules"][0]["leaf_counts"]
        assert pooled == {"c0": others, "c1": events}


def test_a_combination_that_nobody_had_falls_back_on_a_broader_group():
    groups = {
        (0, 0): (1000, 100),
        (0, 1): (300, 60),
        (0, 2): (500, 25),
        (1, 0): (1000, 2),
        (1, 2): (1000, 18),
    }
    values = [pair for pair, (size, _) in groups.items() for _ in range(size)]
    outcomes = [row < events for size, events in groups.values() for row in range(size)]
    cohort = make_cohort(values, outcomes, {0: 2, 1: 3})
    shrunk, paper = (
        answer(fit(BayesianRules(structure="global", estimate=estimate), cohort), np.array([1.0, 1.0]))
        for estimate in ("shrunk", "paper")
    )
    assert shrunk["rules"][0]["counts"] == {"c0": 0, "c1": 0}
    assert shrunk["probabilities"]["c1"] == pytest.approx(20 / 2000, abs=0.003)
    assert paper["probabilities"]["c1"] == 0.5


@pytest.mark.parametrize("structure", ["graph", "tree", "global"])
def test_limits_on_size_hold(structure):
    cohort = random_cohort(4000)
    short = fit(BayesianRules(structure=structure, max_conditions=2, strength=8), cohort).rule_set()
    assert max(len(rule["conditions"]) for rule in short) == 2
    assert 1 < len(fit(BayesianRules(structure=structure, max_rules=12, strength=8), cohort).rule_set()) <= 12


def test_rules_found_in_a_sample_are_counted_in_all_the_rows(monkeypatch):
    monkeypatch.setattr("bedside.methods.rules.method.SEARCH_ROWS", 300)
    predictor = fit(BayesianRules(search="greedy"), random_cohort(1000))
    assert sum(sum(rule["counts"].values()) for rule in predictor.rule_set()) == 1000
    assert "300 rows" in predictor.notes[0]
