from functools import cache
from math import log

import numpy as np
import pytest

from bedside.methods import fit
from bedside.methods.blanket.graphs import Graphs, log_bell
from bedside.methods.blanket.method import MarkovBlanket
from bedside.methods.blanket.search import make_sample
from tests.blankets import arcs_of, cohort_of, random_rows
from tests.cohorts import random_cohort
from tests.naive import blanket as naive
from tests.naive.walk import find_leaf

LOCAL = MarkovBlanket(structure="local")


def local_network(rows, arities):
    """The naive search, with only the shape of each graph taken from the product."""
    grow = cache(
        Graphs(
            make_sample(rows.T, np.array(arities), np.zeros(arities[0])), np.zeros(len(arities), bool)
        ).grow
    )

    def leaf_of(node, parents, joint):
        states = np.zeros(len(arities), np.int16)
        states[list(parents)] = joint
        return find_leaf(grow(node, sum(1 << parent for parent in parents)).nodes, states)

    return naive.LocalNetwork(rows, arities, leaf_of)


def meets(cohort, values, conditions):
    met = np.ones(len(values), bool)
    for condition in conditions:
        column = cohort.schema.columns[condition["variable"]]
        cells, levels = values[:, column], cohort.schema.variables[column].levels
        if "levels" in condition:
            met &= np.isin(cells, [levels.index(level) for level in condition["levels"]])
        else:
            met &= (cells > condition.get("above", -np.inf)) & (cells <= condition.get("at_most", np.inf))
    return met


@pytest.mark.parametrize("items", [1, 2, 3, 8, 30, 200])
def test_bell_numbers(items):
    assert [naive.bell(few) for few in range(1, 9)] == [1, 2, 5, 15, 52, 203, 877, 4140]
    assert log_bell(items) == pytest.approx(log(naive.bell(items)), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_scores_and_averages_match_the_naive_twin(seed):
    arities = [2 + seed % 2, 2, 3, 2, 3]
    rows = random_rows(300, arities, seed)
    network, predictor = local_network(rows, arities), fit(LOCAL, cohort_of(rows, arities))
    selector = fit(MarkovBlanket(structure="local", average=False), cohort_of(rows, arities))
    for patient in (rows[0, 1:].tolist(), [None, *rows[1, 2:].tolist()]):
        probabilities, _, _, evidence, *_ = predictor.explain(np.array(patient, float))
        scores = {arcs_of(blanket): blanket["log_score"] for blanket in evidence["blankets"]}
        assert scores == pytest.approx({structure: network.score(structure) for structure in scores})
        assert probabilities == pytest.approx(network.average(list(scores), patient))
        # Every parent that a graph ignores costs the same, so in phase 2 rounding settles many ties.
        assert set(network.search(patient, explored=0)) < set(scores)
        best = network.predict(max(scores, key=scores.get), patient)
        assert selector.probabilities(np.array([patient], float))[0] == pytest.approx(best)


def test_comes_close_to_exhaustive_search_on_small_problems():
    everything, errors = list(naive.all_structures(range(4))), []
    for seed in range(6):
        rows = random_rows(200, [2] * 4, seed)
        exact = local_network(rows, [2] * 4).average(everything, rows[0, 1:].tolist())
        errors.append(
            abs(fit(LOCAL, cohort_of(rows, [2] * 4)).probabilities(1.0 * rows[:1, 1:]) - exact).max()
        )
    assert np.mean(errors) < 0.01


def test_recovers_a_variable_that_matters_in_one_context_only():
    random = np.random.default_rng(0)
    first, second, noise = random.integers(2, size=(3, 3000))
    outcome = random.random(3000) < np.where(first, np.where(second, 0.95, 0.6), 0.05)
    predictor = fit(LOCAL, cohort_of(np.column_stack([outcome, first, second, noise]), [2] * 4))
    with_first, without = (predictor.explain(np.array([state, 1.0, 1.0])).evidence for state in (1, 0))
    assert with_first["blankets"][0]["parents"] == {"outcome": ["x0", "x1"]}
    assert [condition["variable"] for condition in with_first["rules"][0]["conditions"]] == ["x0", "x1"]
    assert without["rules"][0]["conditions"] == [{"variable": "x0", "levels": ["v0"]}]


@pytest.mark.parametrize("classes", [2, 3])
def test_the_patient_meets_each_rule_and_its_counts_are_of_the_rows_as_uploaded(classes):
    cohort = random_cohort(1500, classes=classes, gaps=0.15)
    predictor, rules_seen = fit(LOCAL, cohort), 0
    for patient in np.ascontiguousarray(cohort.values[:40]):
        for rule in predictor.explain(patient).evidence["rules"]:
            assert meets(cohort, patient[None], rule["conditions"]).all()
            outcomes = cohort.outcomes[meets(cohort, cohort.values, rule["conditions"])]
            assert list(rule["counts"].values()) == np.bincount(outcomes, minlength=classes).tolist()
            pooled = np.array(list(rule.get("leaf_counts", rule["counts"]).values())) + 1
            assert list(rule["probabilities"].values()) == pytest.approx(pooled / pooled.sum())
            rules_seen += 1
    assert rules_seen > 60
