from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bedside.methods import fit
from bedside.methods.blanket import search
from bedside.methods.blanket.method import MarkovBlanket
from tests.blankets import FIGURE_7, arcs_of, cohort_of, random_rows
from tests.cohorts import random_cohort
from tests.naive import blanket as naive


def blankets(predictor, patient):
    return predictor.explain(np.array(patient, float)).evidence["blankets"]


def test_the_published_scores_of_figure_7():
    predictor = fit(MarkovBlanket(estimate="paper"), cohort_of(FIGURE_7, [2] * 5))
    scores = {arcs_of(b): b["log_score"] for b in blankets(predictor, [1, None, None, None])}
    assert scores[naive.EMPTY] == pytest.approx(-205.183556, abs=1e-6)
    assert scores[frozenset({(1, 0)})] == pytest.approx(-197.826420, abs=1e-6)


@pytest.mark.parametrize(
    ("patient", "exact"), [((1, 0, 0, 1), 0.594892), ((1, 1, 0, 0), 0.706872), ((1, 0, 1, 1), 0.605132)]
)
def test_a_long_search_nears_the_average_of_all_the_blankets_of_figure_7(patient, exact):
    predictor = fit(MarkovBlanket(stop="count", count=500), cohort_of(FIGURE_7, [2] * 5))
    assert blankets(predictor, patient)[0]["log_score"] == pytest.approx(-185.884436, abs=1e-6)
    assert predictor.probabilities(np.array([patient], float))[0, 1] == pytest.approx(exact, abs=0.02)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("options", "limits"), [({}, {}), ({"stop": "count", "count": 6}, {"climbed": 6, "explored": 6})]
)
def test_finds_the_same_structures_as_the_naive_twin(seed, options, limits):
    arities = [2 + seed % 2, 2, 3, 2, 4, 3, 2]
    rows = random_rows(150, arities, seed)
    network, predictor = (
        naive.Network(rows, arities),
        fit(MarkovBlanket(estimate="paper", **options), cohort_of(rows, arities)),
    )
    for patient in (rows[0, 1:].tolist(), [None, *rows[1, 2:-1].tolist(), None]):
        expected = network.search(patient, **limits)
        found = [arcs_of(blanket) for blanket in blankets(predictor, patient)]
        assert (len(found), set(found)) == (len(expected), set(expected))
        probabilities = predictor.probabilities(np.array([patient], float))[0]
        assert probabilities == pytest.approx(network.average(expected, patient), abs=1e-7)


def test_a_queue_that_overflows_still_leads_to_the_twins_structures():
    arities = [2] * 14
    rows = random_rows(150, arities, seed=5)
    patient = rows[0, 1:].tolist()
    found = {
        arcs_of(b) for b in blankets(fit(MarkovBlanket(estimate="paper"), cohort_of(rows, arities)), patient)
    }
    assert sum(len(naive.successors(structure, range(14))) for structure in found) > 3000
    assert found == set(naive.Network(rows, arities).search(patient))


def test_comes_close_to_exhaustive_search_on_small_problems():
    arities = [2, 2, 3, 2]
    everything = list(naive.all_structures(range(4)))
    errors, found_the_best = [], []
    for seed in range(10):
        rows = random_rows(200, arities, seed)
        network, predictor = (
            naive.Network(rows, arities),
            fit(MarkovBlanket(estimate="paper"), cohort_of(rows, arities)),
        )
        patient = rows[0, 1:].tolist()
        exact = network.average(everything, patient)
        errors.append(np.abs(predictor.probabilities(np.array([patient], float)) - exact).max())
        best = max(map(network.score, everything))
        found_the_best.append(blankets(predictor, patient)[0]["log_score"] == pytest.approx(best))
    assert np.mean(errors) < 0.01
    assert sum(found_the_best) >= 8


def test_recovers_a_known_network():
    random = np.random.default_rng(0)

    def draw(log_odds):
        return (random.logistic(size=5000) < log_odds).astype(int)

    first, second, spouse, noise = random.integers(2, size=(4, 5000))
    outcome = draw(4 * first * second - 2)
    child, other_child = draw(2 * outcome + 1.5 * spouse - 2), draw(2 * outcome - 1)
    rows = np.column_stack([outcome, first, second, child, spouse, other_child, noise])
    evidence = fit(MarkovBlanket(estimate="paper"), cohort_of(rows, [2] * 7)).explain(np.ones(6)).evidence
    assert arcs_of(evidence["blankets"][0]) == {(1, 0), (2, 0), (0, 3), (4, 3), (0, 5)}
    assert min(evidence["importance"][f"x{column}"] for column in range(5)) > 0.99
    assert evidence["importance"].get("x5", 0) < 0.2


@pytest.mark.parametrize("structure", ["global", "local"])
def test_an_answer_depends_on_no_cache_no_earlier_patient_and_no_other_thread(structure, monkeypatch):
    method = MarkovBlanket(structure=structure)
    cohort = random_cohort(400, numbers=2, categories=8, gaps=0.3)
    patients = np.ascontiguousarray(cohort.values[:120])
    learnt = method.learn(cohort)
    expected = method.restore(cohort, learnt).probabilities(patients)
    # So small that the caches are emptied many times in each search.
    monkeypatch.setattr(search, "_FAMILIES", 4)
    monkeypatch.setattr(search, "_LOCAL_FAMILIES", 4)
    monkeypatch.setattr(search, "_FACTORS", 2)
    predictor = method.restore(cohort, learnt)
    with ThreadPoolExecutor(4) as threads:
        backwards = list(threads.map(lambda patient: predictor.explain(patient)[0], patients[::-1]))
    np.testing.assert_array_equal(backwards[::-1], expected)
