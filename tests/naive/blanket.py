"""The search for Markov blankets, written straight from its description.

Rows are tuples of states with the outcome first. A structure is a frozenset of (tail, head) arcs.
"""

from collections import Counter, defaultdict
from functools import cache
from itertools import permutations, product
from math import comb, log

import numpy as np

from tests.naive.scores import log_marginal

EMPTY = frozenset()


def parents_of(structure, node):
    return tuple(sorted(tail for tail, head in structure if head == node))


def is_acyclic(structure):
    while structure:
        heads = {head for _, head in structure}
        rest = {arc for arc in structure if arc[0] in heads}
        if len(rest) == len(structure):
            return False
        structure = rest
    return True


def successors(structure, nodes):
    changed = []
    for head, tail in permutations(nodes, 2):
        if (tail, head) in structure:
            changed += [structure - {(tail, head)}, structure - {(tail, head)} | {(head, tail)}]
        else:
            changed.append(structure | {(tail, head)})
    blankets = (frozenset(arc for arc in arcs if arc[1] == 0 or (0, arc[1]) in arcs) for arcs in changed)
    return [blanket for blanket in dict.fromkeys(blankets) if blanket != structure and is_acyclic(blanket)]


def all_structures(nodes):
    found, waiting = {EMPTY}, [EMPTY]
    while waiting:
        fresh = set(successors(waiting.pop(), nodes)) - found
        found |= fresh
        waiting += fresh
    return found


class Network:
    def __init__(self, rows, arities):
        self.rows, self.arities = Counter(tuple(map(int, row)) for row in rows), arities
        self.table, self.family_score = cache(self.table), cache(self.family_score)

    def table(self, node, parents):
        counts = defaultdict(lambda: [0] * self.arities[node])
        for row, copies in self.rows.items():
            counts[tuple(row[parent] for parent in parents)][row[node]] += copies
        return counts

    def family_score(self, node, parents):
        return sum(map(log_marginal, self.table(node, parents).values()))

    def score(self, structure):
        return sum(self.family_score(node, parents_of(structure, node)) for node in range(len(self.arities)))

    def predict(self, structure, patient):
        weights = np.ones(self.arities[0])
        for node in {0} | {head for _, head in structure}:
            parents = parents_of(structure, node)
            for outcome in range(len(weights)):
                row = (outcome, *patient)
                counts = self.table(node, parents)[tuple(row[parent] for parent in parents)]
                weights[outcome] *= (counts[row[node]] + 1) / (sum(counts) + len(counts))
        return weights / weights.sum()

    def average(self, structures, patient):
        scores = np.array([self.score(structure) for structure in structures])
        predictions = [self.predict(structure, patient) for structure in structures]
        return np.average(predictions, axis=0, weights=np.exp(scores - scores.max()))

    def search(self, patient, climbed=500, explored=500, epsilon=0.001, patience=10):
        """`patient` has no outcome, and None for what is unknown."""
        nodes = [0, *(node for node, state in enumerate(patient, 1) if state is not None)]
        score, predict = cache(self.score), cache(lambda structure: self.predict(structure, patient))
        found = [EMPTY]
        while len(found) < climbed:
            best = max(successors(found[-1], nodes), key=lambda s: round(score(s), 7), default=EMPTY)
            if score(best) <= score(found[-1]) + 1e-7:
                break
            found.append(best)
        queue = [successor for structure in found for successor in successors(structure, nodes)]
        moves = []
        while len(moves) < explored and not (len(moves) >= patience and max(moves[-patience:]) < epsilon):
            average, log_total = self.average(found, patient), np.logaddexp.reduce([*map(score, found)])
            priority = {}
            for candidate in queue:
                if candidate not in found:
                    share = np.exp(score(candidate) - np.logaddexp(log_total, score(candidate)))
                    priority[candidate] = -average @ np.log1p(share * (predict(candidate) / average - 1))
            if not priority:
                break
            best, *queue = sorted(priority, key=priority.get, reverse=True)[:1000]
            found.append(best)
            moves.append(priority[best])
            queue += successors(best, nodes)
        return found


@cache
def bell(items):
    return sum(comb(items - 1, fewer) * bell(fewer) for fewer in range(items)) if items else 1


class LocalNetwork(Network):
    """`leaf_of(node, parents, joint state)` says which joint states of a node's parents share counts."""

    def __init__(self, rows, arities, leaf_of):
        super().__init__(rows, arities)
        self.leaf_of = leaf_of

    def table(self, node, parents):
        full, pooled = (
            Network.table(self, node, parents),
            defaultdict(lambda: np.zeros(self.arities[node], int)),
        )
        table = {}
        for joint in product(*(range(self.arities[parent]) for parent in parents)):
            table[joint] = pooled[self.leaf_of(node, parents, joint)]
            table[joint] += full[joint]
        return table

    def family_score(self, node, parents):
        table = self.table(node, parents)
        leaves = {self.leaf_of(node, parents, joint): counts for joint, counts in table.items()}
        return sum(map(log_marginal, leaves.values())) - log(bell(len(table)))
