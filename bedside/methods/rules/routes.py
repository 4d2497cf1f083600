"""Reading a decision graph as rules: one for each route from its root to a leaf."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np

from bedside.data import Condition, Ints, Rule
from bedside.kernels.graph import CHILD, FEATURE, KIND, branch_of
from bedside.methods.prepare.bins import Bins

# A feature and some of its states, which one condition can name.
Test: TypeAlias = tuple[int, tuple[int, ...]]


class Route(NamedTuple):
    tests: tuple[Test, ...]
    leaf: int


def routes(nodes: Ints, bins: Bins, states: Sequence[int] | None = None) -> Iterator[Route]:
    """Every route to a leaf. Given `states`, only the one they follow, up to any test of an unknown value."""
    table = nodes.tolist()
    branches: dict[int, list[tuple[Test, int]]] = {}
    pending = [Route((), 0)]
    while pending:
        route = pending.pop()
        tests, cell = route
        feature = table[cell][FEATURE]
        if feature < 0 or (states is not None and states[feature] < 0):
            yield route
            continue
        if cell not in branches:
            branches[cell] = _branches(table, cell, bins)
        for test, child in reversed(branches[cell]):
            if (states is None or states[feature] in test[1]) and (joined := _with_test(tests, test)):
                pending.append(Route(joined, child))


def _with_test(tests: tuple[Test, ...], test: Test) -> tuple[Test, ...]:
    """The tests with one more, or none if no state could pass them all.

    CART may test a feature again, which narrows the earlier test.
    """
    for place, (feature, states) in enumerate(tests):
        if feature == test[0]:
            both = tuple(state for state in states if state in test[1])
            return (*tests[:place], (feature, both), *tests[place + 1 :]) if both else ()
    return (*tests, test)


def _branches(table: list[list[int]], cell: int, bins: Bins) -> list[tuple[Test, int]]:
    """A split's tests, each with the cell that it leads to.

    States that lead to one cell share a test, as far as one condition can name them.
    """
    feature = table[cell][FEATURE]
    children = []
    for state in range(bins.arities[feature]):
        child = table[cell][CHILD] + branch_of(table[cell][KIND], state)
        while table[child][FEATURE] < 0 and table[child][CHILD]:
            child = table[child][CHILD]
        children.append((state == bins.blank_states[feature], child))
    order = list(range(len(children)))
    if not bins.is_number[feature]:
        order.sort(key=children.__getitem__)
    return [((feature, tuple(group)), child) for (_, child), group in groupby(order, children.__getitem__)]


def drop_untested(bins: Bins, nodes: Ints) -> tuple[Bins, Ints]:
    """The same graph, over only the features that it tests."""
    nodes = nodes.copy()
    is_split = nodes[:, FEATURE] >= 0
    tested, renumbered = np.unique(nodes[is_split, FEATURE], return_inverse=True)
    nodes[is_split, FEATURE] = renumbered
    return bins.only(tested), nodes


def make_rule(
    conditions: list[Condition],
    classes: Sequence[str],
    counts: Sequence[int],
    probabilities: Sequence[float],
    cohort_rows: int,
    leaf_counts: Sequence[int],
) -> Rule:
    """A rule with its statistics. The certainty factor is p / (1 − p) for the class that it predicts.

    `counts` are the rows that meet the conditions, and `leaf_counts` those of all routes to the leaf.

    A rule names the class that most of its own patients had, even where shrinking leaves another likelier.
    """
    predicted = max(range(len(classes)), key=lambda outcome: (counts[outcome], probabilities[outcome]))
    against = sum(probability for outcome, probability in enumerate(probabilities) if outcome != predicted)
    rule: Rule = {
        "conditions": conditions,
        "counts": dict(zip(classes, counts, strict=True)),
        "probabilities": dict(zip(classes, probabilities, strict=True)),
        "predicts": classes[predicted],
        "certainty_factor": probabilities[predicted] / against,
        "true_positives": counts[predicted],
        "false_positives": sum(counts) - counts[predicted],
        "coverage": sum(counts) / cohort_rows,
    }
    if sum(leaf_counts) > sum(counts):
        rule["leaf_counts"] = dict(zip(classes, leaf_counts, strict=True))
    return rule
