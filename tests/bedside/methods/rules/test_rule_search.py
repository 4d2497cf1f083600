import numpy as np
import pytest

from bedside.kernels.graph import CHILD, FEATURE, Problem, count_cells, grow_graph
from bedside.kernels.scores import marginal_table
from bedside.methods.prepare.discretise import discretise
from bedside.methods.prepare.index import RowIndex
from bedside.methods.rules.search import find_graph
from tests.cohorts import make_cohort
from tests.naive import graph as naive
from tests.naive.scores import log_marginal
from tests.naive.walk import find_leaf


def draw(seed, arities, size, classes=2, gaps=0.0, ordered=False):
    """Each joint state takes one of three distributions. Returns the problem, its states, and naive rows."""
    random = np.random.default_rng(seed)
    values = random.integers(arities, size=(size, len(arities)))
    risks = random.dirichlet(np.full(classes, 0.7), size=3)[random.integers(3, size=arities)[tuple(values.T)]]
    outcomes = (random.random((size, 1)) > risks.cumsum(axis=1)).sum(axis=1)
    values = np.where(random.random(values.shape) < gaps, np.nan, values)
    cohort = make_cohort(values, outcomes, dict(enumerate(arities)), classes)
    bins = discretise(cohort)
    index, states = RowIndex.of(bins, cohort), bins.states(cohort.values)
    is_ordered, features = np.full(len(arities), ordered), np.arange(len(arities))
    table = marginal_table(1.0, classes, size)
    problem = Problem(index.tests, index.starts, is_ordered, features, index.classes, table, 8, 500)
    return problem, states, list(zip(states.tolist(), outcomes.tolist(), strict=True))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("structure", ["tree", "graph"])
def test_greedy_matches_the_naive_climb(seed, structure):
    arities, classes, ordered = [2, 3, 4], 2 + seed % 2, seed % 4 < 2
    problem, _, rows = draw(seed, arities, 400, classes, gaps=0.1 * (seed >= 4), ordered=ordered)
    expected = naive.greedy(rows, arities, ordered, classes, merges=structure == "graph")
    assert find_graph(problem, structure, "greedy", 1)[1] == pytest.approx(expected)
    if structure == "graph":
        assert grow_graph(problem)[2] == pytest.approx(expected + naive.score(rows, classes))


@pytest.mark.parametrize("structure", ["global", "tree", "graph"])
@pytest.mark.parametrize("search", ["greedy", "beam", "parallel"])
def test_the_graph_returned_has_the_score_claimed(structure, search):
    problem, states, rows = draw(1, [2, 3, 4, 2], 2000, classes=3)
    # A tight limit makes a beam outgrow its cells, and move them.
    nodes, gain = find_graph(problem._replace(max_routes=24), structure, search, 8)
    counts = count_cells(nodes, states, np.array([outcome for _, outcome in rows]), 3)
    leaves = counts[nodes[:, CHILD] == 0]
    assert gain > 0
    assert len(leaves) <= 24
    assert sum(map(log_marginal, leaves)) == pytest.approx(gain + naive.score(rows, 3))


@pytest.mark.parametrize(
    ("structure", "exhaustive"),
    [("global", naive.best_table), ("tree", naive.best_tree), ("graph", naive.best_graph)],
)
def test_searches_against_exhaustive_search(structure, exhaustive):
    bests, found = [], []
    for seed in range(10):
        problem, _, rows = draw(seed, [2, 2, 2], 200)
        bests.append(exhaustive(rows, [0, 1, 2], 2) - naive.score(rows, 2))
        found.append(
            [find_graph(problem, structure, search, 16)[1] for search in ("greedy", "parallel", "beam")]
        )
    greedy, parallel, beam = gains = np.array(found).T
    assert (gains <= np.array(bests) + 1e-6).all()
    assert (parallel >= greedy - 1e-6).all()
    # A climb cannot pass a split that pays only after the next one, and these tables are full of them.
    assert beam.sum() >= greedy.sum() - 1e-6 > 0.85 * sum(bests)


def test_a_graph_tests_only_the_features_offered():
    problem, states, _ = draw(2, [2, 3, 4], 2000)
    nodes, counts, _ = grow_graph(problem._replace(features=np.array([0, 2])))
    assert set(nodes[:, FEATURE]) == {-1, 0, 2}
    reached = np.bincount([find_leaf(nodes, own) for own in states], minlength=len(nodes))
    assert (reached == counts.sum(axis=1) * (nodes[:, CHILD] == 0)).all()
