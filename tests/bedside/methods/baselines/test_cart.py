import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from bedside.kernels.graph import FEATURE, count_cells
from bedside.methods import fit
from bedside.methods.baselines.cart import Cart, CartPredictor
from bedside.methods.baselines.tree import grow_tree, prune
from bedside.methods.prepare.bins import Bins
from tests.cohorts import make_cohort, random_cohort
from tests.naive.conditions import meeting, recount
from tests.unlimited import answer, score


def test_the_papers_smoothing():
    counts = [28, 3, 40, 62]
    cohort = make_cohort(np.repeat([0, 0, 1, 1], counts)[:, None], np.repeat([0, 1, 0, 1], counts), {0: 2})
    assert score(fit(Cart(), cohort), np.array([[0.0], [1.0]]))[:, 1] == pytest.approx([0.109375, 0.606796])


@pytest.mark.parametrize("penalty", [4.0, 8.0, 30.0])
def test_pruning_agrees_with_scikit_learn(penalty):
    cohort = random_cohort(600, categories=0)
    bins, nodes = grow_tree(cohort, np.arange(4))
    counts = count_cells(nodes, bins.states(cohort.values), cohort.outcomes, 2)
    theirs = DecisionTreeClassifier(
        criterion="entropy", min_samples_split=10, max_leaf_nodes=500, ccp_alpha=penalty / 600, random_state=0
    ).fit(cohort.values, cohort.outcomes)
    assert (prune(nodes, counts, penalty)[:, FEATURE] >= 0).sum() + 1 == theirs.get_n_leaves()


def test_a_path_holds_only_what_the_patient_has_and_recounts():
    cohort = random_cohort(1500, gaps=0.1)
    predictor, cut_short = fit(Cart(), cohort), 0
    for patient in cohort.values[:100]:
        result = answer(predictor, patient)
        [path] = result["paths"]
        assert meeting(cohort.schema, patient[None], path["conditions"]).all()
        assert path["counts"] == recount(cohort, path["conditions"])
        if "rules" in result:
            cut_short += 1
        else:
            assert path["probabilities"] == pytest.approx(result["probabilities"], abs=0.001)
    assert 0 < cut_short < 50


def test_values_that_differ_only_past_single_precision_are_told_apart():
    outcomes = np.arange(100) % 2
    cohort = make_cohort(1e9 + outcomes[:, None], outcomes)
    assert answer(fit(Cart(), cohort), np.array([1e9]))["paths"][0]["counts"] == {"c0": 50, "c1": 0}


def test_a_blank_that_nobody_in_the_group_had_is_not_taken_for_a_high_value():
    # On one ward the test is always done, and a high result is fatal. On the other it is never done.
    results = np.concatenate([np.arange(200.0), np.full(400, np.nan)])
    wards = np.arange(600) >= 200
    died = (results >= 150) | (wards & (np.arange(600) % 100 == 0))
    cohort = make_cohort(np.column_stack([results, wards]), died, {1: 2}, findings=[0])
    bins = Bins.of(cohort.schema, {0: np.array([149.5]), 1: np.empty(0)})
    # The ward first, and then the threshold.
    nodes = np.array([[1, 1, 1], [0, -1, 3], [-1, 0, 0], [-1, 0, 0], [-1, 0, 0]])
    risks = CartPredictor(cohort, bins, nodes).probabilities(np.array([[180, 0], [np.nan, 0]]))[:, 1]
    assert risks == pytest.approx([50.5 / 51, 50.5 / 201])
