"""Reading the decision graphs of a patient's most probable blankets as rules about the outcome."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial

import numpy as np

from bedside.data import Cohort, Ints, Rule
from bedside.kernels.bits import class_counts
from bedside.kernels.blanket_moves import OUTCOME
from bedside.kernels.graph import CHILD, FEATURE, KIND, branch_of
from bedside.methods.blanket.graphs import Graphs
from bedside.methods.prepare.bins import Bins
from bedside.methods.prepare.index import RowIndex
from bedside.methods.rules.routes import Route, Test, make_rule, routes

Counts = tuple[int, ...]


class BlanketRules:
    """Turns the decision graphs of some blankets into the rules that a patient meets.

    The outcome's own graph gives the route that the patient takes through it. A child's graph gives the
    child's value, in the context in which the graph reads it. All counts are of the rows as uploaded.
    """

    def __init__(self, cohort: Cohort, bins: Bins, graphs: Graphs) -> None:
        self._cohort = cohort
        self._bins = bins
        # None of these holds `self`, so dropping the model frees its cohort without the cycle collector.
        self._counts = lru_cache(4096)(partial(_count, RowIndex.of(bins, cohort)))
        found = lru_cache(512)(partial(_find_routes, graphs, bins, len(cohort.class_counts)))
        self._applied = lru_cache(4096)(partial(_apply, found, self._counts))

    def __call__(self, structures: Ints, patient: Ints) -> list[Rule]:
        """The distinct rules of these structures, in their order, with each one's outcome first."""
        states = patient[1:].tolist()
        applied: dict[tuple[Test, ...], Counts] = {}
        families = ((node, nodes) for parents in structures.tolist() for node, nodes in enumerate(parents))
        for node, parents in dict.fromkeys(family for family in families if family[1]):
            members = (parents | 1 << node) >> 1
            values = tuple([state if members >> feature & 1 else 0 for feature, state in enumerate(states)])
            tests, pooled = self._applied(node, parents, values)
            if tests:
                applied.setdefault(tests, pooled)
        return [self._rule(tests, pooled) for tests, pooled in applied.items()]

    def _rule(self, tests: tuple[Test, ...], pooled: Counts) -> Rule:
        """A rule whose probabilities are the Laplace estimates from its leaf's pooled counts."""
        total = sum(pooled) + len(pooled)
        return make_rule(
            [self._bins.condition(*test) for test in tests],
            self._cohort.schema.outcome.classes,
            self._counts(tests),
            [(count + 1) / total for count in pooled],
            len(self._cohort),
            pooled,
        )


def _apply(
    find_routes: Callable[[int, int], list[list[Route]]],
    count: Callable[[tuple[Test, ...]], Counts],
    node: int,
    parents: int,
    states: tuple[int, ...],
) -> tuple[tuple[Test, ...], Counts]:
    """The tests of a family that the patient meets, and their pooled counts. None if it has no bearing."""
    by_class = find_routes(node, parents)
    taken = [next(route for route in found if _meets(states, route.tests)) for found in by_class]
    if node == OUTCOME:
        to_leaf = [count(route.tests) for route in by_class[0] if route.leaf == taken[0].leaf]
        return taken[0].tests, tuple(map(sum, zip(*to_leaf, strict=True)))
    if len({route.leaf for route in taken}) == 1:
        return (), ()
    allowed: dict[int, tuple[int, ...]] = {node - 1: (states[node - 1],)}
    for feature, passing in (test for route in taken for test in route.tests):
        allowed[feature] = tuple(state for state in allowed.get(feature, passing) if state in passing)
    tests = tuple(sorted(allowed.items()))
    return tests, count(tests)


def _find_routes(graphs: Graphs, bins: Bins, classes: int, node: int, parents: int) -> list[list[Route]]:
    """The graph's routes under each class. The outcome's own graph has only one set."""
    graph = graphs.grow(node, parents)
    assert graph is not None
    return [_routes_given(graph.nodes, bins, outcome) for outcome in range(1 if node == OUTCOME else classes)]


def _routes_given(graph: Ints, bins: Bins, outcome: int) -> list[Route]:
    """The graph's routes when the outcome is held at this class."""
    nodes = graph.copy()
    for cell in np.flatnonzero(nodes[:, FEATURE] == OUTCOME):
        nodes[cell, CHILD] += branch_of(nodes[cell, KIND], outcome)
    # Node n is feature n − 1, and a test of the outcome becomes a plain step to its child.
    nodes[:, FEATURE] -= 1
    root = 0
    while nodes[root, FEATURE] < 0 and nodes[root, CHILD]:
        root = int(nodes[root, CHILD])
    nodes[0] = nodes[root]
    return [Route(tests, leaf or root) for tests, leaf in routes(nodes, bins)]


def _count(index: RowIndex, tests: tuple[Test, ...]) -> Counts:
    """The class counts of the rows that pass all the tests."""
    everyone = np.bitwise_or.reduce(index.classes)
    rows = everyone.copy()
    for feature, states in tests:
        rows &= np.bitwise_or.reduce(index.tests[index.starts[feature] + states])
    return tuple(class_counts(rows, everyone[None], index.classes)[0].tolist())


def _meets(states: tuple[int, ...], tests: Iterable[Test]) -> bool:
    return all(states[feature] in passing for feature, passing in tests)
