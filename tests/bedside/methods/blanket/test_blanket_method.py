import numpy as np
import pytest
from scipy.special import polygamma

from bedside.kernels.blanket_beliefs import _log_variance
from bedside.methods import fit
from bedside.methods.blanket.method import MarkovBlanket
from bedside.methods.spread import WithinGroupVariance
from tests.blankets import arcs_of, cohort_of, random_rows
from tests.cohorts import make_cohort, random_cohort
from tests.naive import blanket as naive

ARITIES = [3, 2, 3, 2, 4, 3]
ROWS = random_rows(300, ARITIES, seed=1)
COHORT = cohort_of(ROWS, ARITIES)
PATIENTS = [(1, 2, 0, 3, 1), (None, 0, 1, None, 2), (None,) * 5]


@pytest.mark.parametrize("patient", PATIENTS)
def test_the_answer_is_recomputed_from_the_structures_returned(patient):
    probabilities, (low, high), used, evidence, *_ = fit(MarkovBlanket(estimate="paper"), COHORT).explain(
        np.array(patient, float)
    )
    network, blankets = naive.Network(ROWS, ARITIES), evidence["blankets"]
    structures = [arcs_of(blanket) for blanket in blankets]
    scores = np.array([network.score(structure) for structure in structures])
    weights = np.exp(scores - np.logaddexp.reduce(scores))
    assert (np.diff(scores) < 1e-6).all()
    for blanket, structure, score, weight in zip(blankets, structures, scores, weights, strict=True):
        assert (blanket["log_score"], blanket["weight"]) == pytest.approx((score, weight), abs=1e-6)
        assert list(blanket["probabilities"].values()) == pytest.approx(network.predict(structure, patient))
    assert probabilities == pytest.approx(network.average(structures, patient))
    assert 0 < low < probabilities[1] < high < 1
    for column, state in enumerate(patient):
        holds = [any(column + 1 in arc for arc in structure) for structure in structures]
        assert evidence["importance"].get(f"x{column}", 0) == pytest.approx(weights @ holds, abs=1e-6)
        assert (column in used) == any(holds)
        assert state is not None or not any(holds)


def test_selection_predicts_from_the_best_of_the_same_structures():
    patient = np.array(PATIENTS[0], float)
    best = fit(MarkovBlanket(estimate="paper"), COHORT).explain(patient).evidence["blankets"][0]
    selected = fit(MarkovBlanket(average=False), COHORT).explain(patient)
    assert selected.evidence["blankets"] == [best | {"weight": 1.0}]
    assert selected.probabilities.tolist() == list(best["probabilities"].values())


def test_the_interval_of_one_structure_approximates_draws_of_its_parameters(monkeypatch):
    monkeypatch.setattr(WithinGroupVariance, "variance", lambda *_: 0.0)
    random = np.random.default_rng(0)
    rows = random_rows(3000, ARITIES, seed=1)
    predictor, patient = fit(MarkovBlanket(average=False), cohort_of(rows, ARITIES)), rows[0, 1:].tolist()
    explanation, network = predictor.explain(np.array(patient, float)), naive.Network(rows, ARITIES)
    structure = arcs_of(explanation.evidence["blankets"][0])
    draws = np.ones((20_000, 3))
    for node in {0} | {head for _, head in structure}:
        parents, drawn = naive.parents_of(structure, node), {}
        for outcome in range(3):
            row = (outcome, *patient)
            joint = tuple(row[parent] for parent in parents)
            fresh = random.dirichlet(np.add(network.table(node, parents)[joint], 1), len(draws))
            draws[:, outcome] *= drawn.setdefault(joint, fresh)[:, row[node]]
    assert explanation.interval == pytest.approx(
        np.quantile(draws[:, 1] / draws.sum(axis=1), [0.05, 0.95]), rel=0.15
    )


@pytest.mark.parametrize("parameter", [1.0, 2.0, 7.0, 1e6])
def test_the_variance_of_a_log_count_is_the_trigamma_function(parameter):
    assert _log_variance(parameter) == pytest.approx(polygamma(1, parameter), rel=2e-4)


def test_a_cohort_with_nothing_to_go_on_gives_its_base_rate():
    cohort = make_cohort(np.ones((8, 1)), [0, 0, 0, 0, 0, 0, 1, 1])
    explanation = fit(MarkovBlanket(estimate="paper"), cohort).explain(np.ones(1))
    assert explanation.probabilities == pytest.approx([0.7, 0.3])
    assert explanation.evidence["importance"] == {}


def test_a_blank_that_is_a_finding_is_not_imputed():
    outcomes = np.arange(200) % 2
    values = np.where(outcomes, np.nan, np.arange(200.0))[:, None]
    predictor = fit(MarkovBlanket(estimate="paper"), make_cohort(values, outcomes, findings=[0]))
    assert predictor.probabilities(np.array([[np.nan], [50.0]]))[:, 1] == pytest.approx([1, 0], abs=0.02)


def test_a_sample_of_a_tall_cohort_keeps_the_rare_class_and_the_true_risks():
    random = np.random.default_rng(0)
    exposed = random.integers(2, size=100_000)
    outcomes = random.random(len(exposed)) < np.where(exposed, 0.02, 0.002)
    cohort, method = cohort_of(np.column_stack([outcomes, exposed]), [2, 2]), MarkovBlanket(structure="local")
    learnt = method.learn(cohort)
    assert learnt["states"][0].sum() == outcomes.sum()
    predictor = method.restore(cohort, learnt)
    rates = [outcomes[exposed == 0].mean(), outcomes[exposed == 1].mean(), outcomes.mean()]
    assert predictor.probabilities(np.array([[0], [1], [np.nan]]))[:, 1] == pytest.approx(rates, rel=0.05)
    assert sum(predictor.explain(np.ones(1)).evidence["rules"][0]["counts"].values()) == exposed.sum()
    assert "sample of 16,000" in predictor.notes[0]


def test_a_wide_cohort_is_screened_and_says_so():
    cohort = random_cohort(300, numbers=400, categories=100)
    predictor = fit(MarkovBlanket(estimate="paper"), cohort)
    importance = predictor.explain(cohort.values[0].copy()).evidence["importance"]
    assert min(importance["x0"], importance["x1"]) > 0.9
    assert "screened" in predictor.notes[0]


def test_noise_with_more_variables_than_rows_gives_no_confident_answer():
    random = np.random.default_rng(0)
    cohort = make_cohort(random.normal(size=(60, 1500)), np.arange(60) % 2)
    patients = random.normal(size=(40, 1500))
    predictor = fit(MarkovBlanket(estimate="paper"), cohort)
    # Every patient's true risk is a half.
    assert -np.log(predictor.probabilities(patients)).mean() < np.log(2) + 0.1
    assert -np.log(fit(MarkovBlanket(temper=False), cohort).probabilities(patients)).mean() > 1
    assert "tempered" in predictor.notes[-1]
    probabilities, (low, high), _, evidence, *_ = predictor.explain(patients[0])
    shown = sum(blanket["weight"] * blanket["probabilities"]["c1"] for blanket in evidence["blankets"])
    assert shown == pytest.approx(probabilities[1])
    assert low < shown < high
