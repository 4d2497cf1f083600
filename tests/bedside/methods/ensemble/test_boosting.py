import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from bedside.data.types import unnest
from bedside.methods import fit
from bedside.methods.additive.method import Additive
from bedside.methods.ensemble.boosting import BoostedPredictor, TreePlan, TreeStyle, learn_trees
from bedside.methods.ensemble.method import Ensemble
from tests.cohorts import make_cohort, random_cohort
from tests.naive.trees import below
from tests.unlimited import answer, rank_unknowns, score


@pytest.mark.parametrize("classes", [2, 3])
def test_the_trees_add_up_as_they_do_by_recursion(classes):
    cohort = random_cohort(rows=900, classes=classes, gaps=0.1)
    learnt = learn_trees(cohort, TreePlan(5, TreeStyle(12, ridge=2, margin=0.15)))
    predictor, trees = BoostedPredictor(cohort, learnt), unnest("trees", learnt)
    assert (trees["cuts"] < 0).any()
    assert trees["margins"].any()
    patients = random_cohort(rows=30, gaps=0.3, seed=1).values
    for position, ours in zip(
        predictor.grid.positions(patients), predictor.probabilities(patients), strict=True
    ):
        scores = np.log(cohort.base_rates)
        scores[1 if classes == 2 else 0 :] += sum(below(trees, root, position) for root in trees["roots"])
        assert ours == pytest.approx(softmax(scores), abs=1e-12)


def test_an_unknown_variable_is_summed_out_in_risks_not_in_odds():
    random = np.random.default_rng(0)
    values = (random.random((6000, 2)) < [0.1, 0.5]).astype(float)
    cohort = make_cohort(values, random.random(6000) < expit(-4 + 4 * values[:, 0]), {0: 2, 1: 2})
    risks = BoostedPredictor(
        cohort, learn_trees(cohort, TreePlan(80, TreeStyle(3, ridge=2, margin=0)))
    ).probabilities(np.array([[1, 0], [0, 0], [np.nan, 0]]))
    assert risks[:, 1] == pytest.approx([0.5, 0.018, 0.066], rel=0.25)


def hospital(rows, seed):
    """Forty wards, in half of which a low value is dangerous only with a high one."""
    random = np.random.default_rng(seed)
    values = np.column_stack([random.normal(size=(rows, 4)), random.integers(40, size=rows)])
    is_dangerous = (values[:, 0] < -0.3) & (values[:, 1] > 0) & (values[:, 4] % 2 == 0)
    risks = expit(-2.5 + 4 * is_dangerous + 0.5 * values[:, 2])
    return make_cohort(values, random.random(rows) < risks, {4: 40})


@pytest.fixture(scope="module")
def predictor():
    return fit(Ensemble(), hospital(4000, 0))


def test_a_sharp_interaction_with_many_levels_is_learnt_as_well_as_by_scikit_learns_trees(predictor):
    cohort, patients = predictor.cohort, hospital(4000, 1)
    peer = HistGradientBoostingClassifier(
        learning_rate=0.05, max_leaf_nodes=15, categorical_features=[4], early_stopping=True, random_state=0
    )
    theirs = peer.fit(cohort.values, cohort.outcomes).predict_proba(patients.values)
    smooth = fit(Additive(), cohort)
    ours, theirs, smooth = (
        log_loss(patients.outcomes, each)
        for each in (score(predictor, patients.values), theirs, score(smooth, patients.values))
    )
    assert ours < 1.01 * theirs < 0.92 * smooth


def test_the_forest_gains_weight_as_what_matters_becomes_unknown(predictor):
    def weights(*patient):
        return {each["method"]: each["weight"] for each in answer(predictor, np.array(patient))["members"]}

    complete, without_noise = weights(0.0, 0, 0, 0, 1), weights(0, 0, 0, np.nan, 1)
    without_most = weights(np.nan, np.nan, 0, 0, 1)
    assert max(complete, key=complete.get) == "boosted-trees"
    assert without_noise == pytest.approx(complete, abs=0.06)
    assert without_most["path-forest"] > complete["path-forest"] > 0.04


def test_varying_one_variable_gives_what_whole_patients_would(predictor):
    columns = np.repeat([0, 4, 1, 0], [30, 40, 2, 1])
    values = np.concatenate([np.linspace(-2, 2, 30), np.arange(40), [np.nan, 1, 0.5]])
    for patient in np.array([[np.nan, 1, np.nan, 0, np.nan], [-1, 1, 0, 0, 2]]):
        patients = np.tile(patient, (len(values), 1))
        patients[np.arange(len(values)), columns] = values
        alone = np.concatenate([predictor.probabilities(row[None]) for row in patients])
        assert np.array_equal(predictor.probabilities(patients), alone)
        assert predictor.varied(patient, columns, values) == pytest.approx(alone, abs=1e-12)


def test_no_usual_value_leaves_the_promised_range_by_a_point(predictor):
    for patient in hospital(8, 2).values * [np.nan, 1, np.nan, 1, 1]:
        for question in rank_unknowns(predictor, patient):
            column = predictor.cohort.schema.columns[question["variable"]]
            patients = np.tile(patient, (500, 1))
            patients[:, column] = np.linspace(*predictor.cohort.schema.variables[column].usual, 500)
            risks = score(predictor, patients)[:, 1]
            assert question["low"] - 0.01 < risks.min() <= risks.max() < question["high"] + 0.01
