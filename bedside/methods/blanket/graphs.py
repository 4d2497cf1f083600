"""Local structure: a decision graph for each family, with a prior of one over a Bell number."""

from functools import cache, lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Ints
from bedside.kernels.blanket_moves import MAX_NODES, toggled
from bedside.kernels.families import GRAPH_KEY, Sample, rounded
from bedside.kernels.graph import CHILD, Problem, grow_graph
from bedside.kernels.memo import ABSENT, Memo, find, remember
from bedside.kernels.scores import marginal_table

# At this many joint states of the parents, the prior already costs 4,500 nats.
MAX_JOINT_STATES = 1024
# A neighbour more nats than this below its family seldom has to predict, so a filling cache skips it.
_KEEP_WITHIN_NATS = 5.0


class Graph(NamedTuple):
    # See `bedside.kernels.graph`. A feature is a node of the blanket.
    nodes: Ints
    counts: Ints
    score: float


@cache
def log_bell(items: int) -> float:
    """The log of the number of ways to partition this many items, by Dobinski's series."""
    terms = np.arange(1, items + 30)
    return float(np.logaddexp.reduce(items * np.log(terms) - np.cumsum(np.log(terms)))) - 1


def _max_routes(arity: int) -> int:
    """The most routes allowed in a node's graph. Merging costs the cube of the leaves, times its states."""
    return min(max(1024 // arity, 16), 256)


def largest_graph(arity: int) -> int:
    """The most values that the graph of a node with this many states can take up in a cache."""
    return 1 + 3 * _max_routes(arity) * (CHILD + 1 + arity)


class Graphs:
    """Grows and scores the decision graphs of one sample's families."""

    def __init__(self, sample: Sample, is_ordered: Flags) -> None:
        self._sample = sample
        self._is_ordered = is_ordered
        self._arities = sample.arities.tolist()
        self._table = lru_cache(8)(lambda arity: marginal_table(1.0, arity, sample.states.shape[1]))

    def grow(self, node: int, parents: int) -> Graph | None:
        """The graph that hill climbing finds from one leaf, or None if the family is too large.

        Its score is the log marginal likelihood minus ln Bell(q), for q joint states of the parents. The
        paper's equations 10 and 11 print the Bell number as a factor, but it is a divisor.
        """
        features = [other for other in range(parents.bit_length()) if parents >> other & 1]
        joint_states = prod([self._arities[feature] for feature in features])
        if joint_states > MAX_JOINT_STATES:
            return None
        bits = self._sample.bits
        starts = self._sample.starts
        problem = Problem(
            tests=bits,
            starts=starts,
            is_ordered=self._is_ordered,
            features=np.array(features, np.int64),
            classes=bits[starts[node] : starts[node + 1]],
            table=self._table(self._arities[node]),
            max_depth=MAX_NODES,
            max_routes=_max_routes(self._arities[node]),
        )
        nodes, counts, score = grow_graph(problem)
        return Graph(nodes, counts, rounded(score - log_bell(joint_states)))

    def supply(self, memo: Memo, key: int, parents: int) -> None:
        """Store what a search stopped for: a family's graph, or its neighbours' scores. See `Caches`."""
        node = key % GRAPH_KEY
        own = self._score(memo, node, parents, -np.inf)
        if key != node:
            return
        has_room = memo.taken[1] < len(memo.values) / 4
        keep_above = -np.inf if has_room else own - _KEEP_WITHIN_NATS
        scores = np.full(len(self._arities), -np.inf)
        for tail in range(len(scores)):
            changed = toggled(node, parents, tail)
            if tail != node and changed != parents:
                scores[tail] = self._score(memo, node, changed, keep_above)
        scores[node] = own
        remember(memo, node, parents, scores)

    def _score(self, memo: Memo, node: int, parents: int, keep_above: float) -> float:
        """A family's score, or −inf if it is too large. A graph scoring over `keep_above` is stored."""
        start = find(memo.slots, GRAPH_KEY + node, parents)
        if start != ABSENT:
            return float(memo.values[start])
        graph = self.grow(node, parents)
        if graph is None:
            return -np.inf
        if graph.score > keep_above:
            cells = np.concatenate([graph.nodes[:, : CHILD + 1], graph.counts], axis=1)
            remember(memo, GRAPH_KEY + node, parents, np.concatenate([[graph.score], cells.ravel()]))
        return graph.score
