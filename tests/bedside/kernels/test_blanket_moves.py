import numpy as np
import pytest

from bedside.kernels.blanket_moves import list_moves, make_move
from bedside.kernels.blanket_search import load_gains
from bedside.methods.blanket.search import empty_caches, make_sample
from tests.blankets import FIGURE_7
from tests.naive import blanket as naive


def arcs(structure):
    return frozenset((t, h) for h, parents in enumerate(structure) for t in range(5) if parents >> t & 1)


def reach(predictors):
    """Every structure that the moves reach from the empty graph, with its gain and its successors."""
    sample = make_sample(FIGURE_7.T, np.full(5, 2), np.zeros(2))
    caches, patient = empty_caches(sample, 256), np.where(np.arange(5) <= predictors, 0, -1)
    loaded, gains = np.full(5, -1), np.full((5, 5), -np.inf)
    moves, move_gains, after = np.empty(50, np.int64), np.empty(50), np.empty(5, np.int64)
    scores, successors, waiting = {naive.EMPTY: 0.0}, {}, [np.zeros(5, np.int64)]
    while waiting:
        structure = waiting.pop()
        source = arcs(structure.tolist())
        successors[source] = set()
        load_gains(sample, caches, patient, structure, loaded, gains)
        for move in range(list_moves(structure, gains, -np.inf, np.empty(5, np.int64), moves, move_gains)):
            make_move(structure, moves[move], after)
            target, score = arcs(after.tolist()), scores[source] + move_gains[move]
            successors[source].add(target)
            if target not in scores:
                waiting.append(after.copy())
            assert scores.setdefault(target, score) == score
    return scores, successors


@pytest.mark.parametrize(("predictors", "count"), [(1, 3), (2, 15), (3, 153)])
def test_the_moves_reach_every_blanket(predictors, count):
    _, successors = reach(predictors)
    assert len(successors) == count
    for structure, found in successors.items():
        assert found == set(naive.successors(structure, range(predictors + 1)))


def test_the_scores_and_averages_of_all_the_blankets_of_figure_7():
    gains, _ = reach(4)
    assert len(gains) == 3567
    best = max(gains, key=gains.get)
    assert best == {(1, 3), (1, 4), (1, 0), (2, 3), (4, 2), (4, 3), (0, 2), (0, 3), (0, 4)}
    assert gains[best] - 205.183556 == pytest.approx(-185.884436, abs=2e-6)
    assert gains[frozenset({(1, 0)})] - 205.183556 == pytest.approx(-197.826420, abs=2e-6)
    network, weights = naive.Network(FIGURE_7, [2] * 5), np.exp(list(gains.values()))
    for patient, expected in [((1, 0, 0, 1), 0.594892), ((1, 1, 0, 0), 0.706872), ((1, 0, 1, 1), 0.605132)]:
        predictions = [network.predict(structure, patient)[1] for structure in gains]
        assert np.average(predictions, weights=weights) == pytest.approx(expected, abs=1e-6)
