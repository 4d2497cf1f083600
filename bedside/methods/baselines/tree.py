"""Growing a tree with scikit-learn, and holding it as a decision graph."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from bedside.data import Cohort, Floats, Ints
from bedside.kernels.graph import CHILD, FEATURE
from bedside.kernels.scores import entropy
from bedside.methods.prepare.bins import Bins, shortest_between

MAX_LEAVES = 500
# The default of the MATLAB tree that the 2015 paper used.
MIN_TO_SPLIT = 10
# Of each category, only the commonest levels may be split off.
MAX_LEVELS = 50


class _Input(NamedTuple):
    """A column of what scikit-learn sees: a number's rank among `values`, or whether a level is `state`."""

    column: int
    values: Floats
    state: int | None


def grow_tree(cohort: Cohort, columns: Ints) -> tuple[Bins, Ints]:
    """An unpruned tree, split by information gain."""
    from sklearn.tree import DecisionTreeClassifier

    encoded = list(_encode(cohort, columns))
    if not encoded:
        return Bins.of(cohort.schema, {}), np.array([[-1, 0, 0]])
    inputs, cells = zip(*encoded, strict=True)
    grower = DecisionTreeClassifier(
        criterion="entropy", min_samples_split=MIN_TO_SPLIT, max_leaf_nodes=MAX_LEAVES, random_state=0
    )
    return _as_graph(cohort, inputs, grower.fit(np.array(cells).T, cohort.outcomes).tree_)


def _encode(cohort: Cohort, columns: Ints) -> Iterator[tuple[_Input, Any]]:
    """scikit-learn's columns. Numbers become ranks, since its single precision would merge close values."""
    random = np.random.default_rng(0)
    for column in columns.tolist():
        variable = cohort.schema.variables[column]
        cells = cohort.values[:, column].copy()
        blank = np.isnan(cells)
        if blank.all():
            continue
        # A blank must say nothing, and scikit-learn would learn from it. No count includes these draws.
        cells[blank] = np.inf if variable.blank_is_finding else random.choice(cells[~blank], blank.sum())
        values, ranks, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if variable.kind == "number":
            yield _Input(column, values, None), ranks.astype(np.float32)
            continue
        for rank in np.argsort(-counts, kind="stable")[: MAX_LEVELS if len(values) > 2 else 1]:
            state = int(min(values[rank], len(variable.levels)))
            yield _Input(column, values, state), (ranks != rank).astype(np.float32)


def _as_graph(cohort: Cohort, inputs: tuple[_Input, ...], tree: Any) -> tuple[Bins, Ints]:
    """The cut points and the nodes of scikit-learn's tree."""
    order = [0]
    splits = {}
    cuts: dict[int, set[float]] = defaultdict(set)
    # Breadth first, which gives each split consecutive children.
    for cell, node in enumerate(order):
        if tree.children_left[node] < 0:
            continue
        column, values, state = inputs[tree.feature[node]]
        own = cuts[column]
        cut = np.inf
        if state is None and np.isfinite(values[(rank := int(tree.threshold[node])) + 1]):
            own.add(cut := shortest_between(*values[rank : rank + 2].tolist()))
        splits[cell] = column, state, cut, len(order)
        order += [tree.children_left[node], tree.children_right[node]]
    bins = Bins.of(cohort.schema, {column: np.array(sorted(own)) for column, own in cuts.items()})
    nodes = np.tile([-1, 0, 0], (len(order), 1))
    for cell, (column, state, cut, child) in splits.items():
        kind = -1 - sum(other < cut for other in cuts[column]) if state is None else state + 1
        nodes[cell] = np.searchsorted(bins.columns, column), kind, child
    return bins, nodes


def prune(nodes: Ints, counts: Ints, penalty: float) -> Ints:
    """Cost-complexity pruning: a subtree stays if it saves more than `penalty` bits for each split.

    A split that leaves a branch with no rows never stays, since that branch could say nothing.
    """
    savings = np.zeros(len(nodes))
    splits = np.flatnonzero(nodes[:, FEATURE] >= 0)
    for cell in splits[::-1]:
        first = nodes[cell, CHILD]
        left = counts[first]
        right = counts[first + 1]
        if left.any() and right.any():
            gain = _bits(left + right) - _bits(left) - _bits(right)
            savings[cell] = max(0.0, gain - penalty + savings[first] + savings[first + 1])
    pruned = nodes.copy()
    for cell in splits:
        if not savings[cell]:
            savings[nodes[cell, CHILD] : nodes[cell, CHILD] + 2] = 0
            pruned[cell, [FEATURE, CHILD]] = -1, 0
    return pruned


def _bits(counts: Ints) -> float:
    return int(counts.sum()) * entropy(counts)
