"""Decision graphs over lists of rows. A row is (states, outcome), with −1 for a blank."""

from itertools import combinations

from tests.naive.path import counts_of
from tests.naive.scores import log_marginal


def score(rows, classes):
    return log_marginal(counts_of(rows, classes))


def splits(rows, feature, arity, ordered):
    """Each way to divide the rows on a feature: the binary splits, then the complete one."""
    states = set(range(arity))
    sides = [set(range(state)) for state in range(1, arity)] if ordered else [{state} for state in states]
    for groups in [*([side, states - side] for side in sides if arity > 2), [{state} for state in states]]:
        yield [[row for row in rows if row[0][feature] in group] for group in groups]


def split_gain(parts, classes):
    return sum(score(part, classes) for part in parts) - score(
        [row for part in parts for row in part], classes
    )


def greedy(rows, arities, ordered, classes, merges):
    """The score reached, above that of one leaf. A leaf is (rows, features tested)."""
    leaves, total = [(rows, set())], 0
    while True:
        moves = [
            (split_gain(parts, classes), [place], [(part, tested | {feature}) for part in parts])
            for place, (own, tested) in enumerate(leaves)
            for feature, arity in enumerate(arities)
            if feature not in tested
            for parts in splits(own, feature, arity, ordered)
        ]
        for second in range(len(leaves) if merges else 0):
            for first in range(second):
                (a, tested_a), (b, tested_b) = leaves[first], leaves[second]
                moves.append((-split_gain([a, b], classes), [first, second], [(a + b, tested_a | tested_b)]))
        gain, gone, new = max(moves, key=lambda move: round(move[0], 9), default=(0, [], []))
        if gain < 1e-9:
            return total
        total += gain
        leaves = [leaf for place, leaf in enumerate(leaves) if place not in gone] + new


def cells(rows, features):
    table = {}
    for row in rows:
        table.setdefault(tuple(row[0][feature] for feature in features), []).append(row)
    return list(table.values())


def best_table(rows, features, classes):
    subsets = (some for size in range(len(features) + 1) for some in combinations(features, size))
    return max(sum(score(cell, classes) for cell in cells(rows, some)) for some in subsets)


def best_tree(rows, features, classes):
    """Over two-state features."""
    below = (
        sum(
            best_tree(cell, [other for other in features if other != feature], classes)
            for cell in cells(rows, [feature])
        )
        for feature in features
    )
    return max([score(rows, classes), *below])


def best_graph(rows, features, classes):
    """Any grouping of the full table's cells is a graph."""

    def groupings(rest):
        if not rest:
            yield []
            return
        for groups in groupings(rest[1:]):
            yield [*groups, rest[0]]
            for place in range(len(groups)):
                yield [*groups[:place], groups[place] + rest[0], *groups[place + 1 :]]

    return max(sum(score(group, classes) for group in groups) for groups in groupings(cells(rows, features)))
