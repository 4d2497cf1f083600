"""Decision graphs (Chickering, Heckerman and Meek 1997): scoring, splitting, merging, and counting rows.

A graph is a table of cells, root first. A cell is a leaf, or is split into consecutive later cells, or is
merged into one later cell. The score is the sum of `log_marginal` over the leaves, with a prior of 1. A
split's gain is measured on the rows in which its feature is known.
"""

from typing import NamedTuple, cast

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints, States
from bedside.kernels.bits import count_span
from bedside.kernels.compile import inlined, kernel
from bedside.kernels.scores import TIE, log_marginal

# The columns of `nodes`. FEATURE is −1 unless the cell is split, and CHILD is 0 in a leaf.
FEATURE, KIND, CHILD, DEPTH, ROUTES = range(5)
# Kinds of move. Kind s > 0 splits state s − 1 from the rest; kind −s splits the states below s from the rest.
COMPLETE = 0
MERGE = 1 << 20
# A move is a row of floats: its gain, its leaf's place in `leaves`, its feature or other leaf, and its kind.
EVERY_LEAF = -1
# Numba compiles a callee afresh for each plain constant that it is passed.
ZERO = cast(int, np.int64(0))
ONE = cast(int, np.int64(1))


class Problem(NamedTuple):
    """The rows, the features and the limits of one search for a graph."""

    # Feature f's states are tests[starts[f] : starts[f + 1]].
    tests: Bits
    starts: Ints
    # By feature: a binary split is at a threshold, not of one state from the rest.
    is_ordered: Flags
    # The features that may be tested, ascending.
    features: Ints
    # (classes, words): the target's rows.
    classes: Bits
    # marginal_table(1, classes, rows).
    table: Floats
    max_depth: int
    # Merging and then splitting multiplies the routes from the root, and each route is a rule.
    max_routes: int


class Cells(NamedTuple):
    """The cells of one or more graphs, in arrays of fixed capacity."""

    nodes: Ints
    counts: Ints
    rows: Bits
    # (cells, len(problem.features)): tested on some route to the cell.
    is_tested: Flags
    # (cells, width, 4): the cell's best splits as moves, one for each feature, best first.
    splits: Floats


@kernel
def make_cells(problem: Problem, capacity: int, width: int) -> Cells:
    """Room for `capacity` cells, of which only the root is filled."""
    classes, words = problem.classes.shape
    cells = Cells(
        np.empty((capacity, 5), np.int64),
        np.empty((capacity, classes), np.int64),
        np.empty((capacity, words), np.uint64),
        np.empty((capacity, len(problem.features)), np.bool_),
        np.empty((capacity, width, 4)),
    )
    for word in range(words):
        cells.rows[0, word] = ~np.uint64(0)
    for place in range(len(problem.features)):
        cells.is_tested[0, place] = False
    cells.nodes[0, DEPTH] = 0
    cells.nodes[0, ROUTES] = 1
    _init_leaf(problem, cells, ZERO)
    return cells


@inlined
def branch_of(kind: int, state: int) -> int:
    """Which of a split's children a state goes to, counting from 0."""
    if kind == COMPLETE:
        return state
    return int(state != kind - 1) if kind > 0 else int(state >= -kind)


@inlined
def count_branches(starts: Ints, feature: int, kind: int) -> int:
    """The number of children that a split of this kind makes."""
    return int(starts[feature + 1] - starts[feature]) if kind == COMPLETE else 2


@kernel
def _insert_move(moves: Floats, gain: float, leaf: float, target: float, kind: float) -> None:
    """Insert a move into a list kept best first. An unused row has a gain of zero; the earlier wins a tie."""
    place = len(moves)
    while place and gain > moves[place - 1, 0] + TIE:
        place -= 1
    if place < len(moves):
        for later in range(len(moves) - 1, place, -1):
            for field in range(4):
                moves[later, field] = moves[later - 1, field]
        moves[place, 0] = gain
        moves[place, 1] = leaf
        moves[place, 2] = target
        moves[place, 3] = kind


@kernel
def _score_splits(problem: Problem, cells: Cells, cell: int, kinds: int) -> Floats:
    """The gain and kind of the cell's best split on each feature; also fills in the cell's counts.

    `kinds` is how many kinds of split to try: none, complete, or complete and binary.
    """
    tests, starts, is_ordered, features, targets, table, max_depth, _ = problem
    classes, words = targets.shape
    rows = cells.rows
    is_tested = cells.is_tested
    members = np.empty_like(targets)
    spans = np.empty((classes, 2), np.int64)
    size = 0
    for outcome in range(classes):
        for word in range(words):
            members[outcome, word] = rows[cell, word] & targets[outcome, word]
        first = 0
        stop = words
        while first < stop and not members[outcome, first]:
            first += 1
        while first < stop and not members[outcome, stop - 1]:
            stop -= 1
        spans[outcome, 0] = first
        spans[outcome, 1] = stop
        cells.counts[cell, outcome] = count_span(members, outcome, members, outcome, first, stop)
        size += cells.counts[cell, outcome]
    best = np.zeros((len(features), 2))
    if not kinds or size < 2 or cells.nodes[cell, DEPTH] >= max_depth:
        return best
    widest = 0
    for feature in features:
        widest = max(widest, starts[feature + 1] - starts[feature])
    by_state = np.empty((widest, classes), np.int64)
    known = np.empty(classes, np.int64)
    side = np.empty(classes, np.int64)
    rest = np.empty(classes, np.int64)
    for place in range(len(features)):
        if is_tested[cell, place]:
            continue
        feature = features[place]
        arity = starts[feature + 1] - starts[feature]
        top = 0.0
        top_kind = COMPLETE
        for outcome in range(classes):
            known[outcome] = 0
        for state in range(arity):
            for outcome in range(classes):
                count = count_span(
                    members, outcome, tests, starts[feature] + state, spans[outcome, 0], spans[outcome, 1]
                )
                side[outcome] = by_state[state, outcome] = count
                known[outcome] += count
            top += log_marginal(side, table)
        if kinds == 2 and arity > 2:
            ordered = is_ordered[feature]
            for state in range(arity - ordered):
                for outcome in range(classes):
                    side[outcome] = by_state[state, outcome] + (side[outcome] if ordered and state else 0)
                    rest[outcome] = known[outcome] - side[outcome]
                score = log_marginal(side, table) + log_marginal(rest, table)
                # On a tie, a binary split beats the complete one, which would only add empty leaves.
                if score > top + (-TIE if top_kind == COMPLETE else TIE):
                    top = score
                    top_kind = -state - 1 if ordered else state + 1
        best[place, 0] = top - log_marginal(known, table)
        best[place, 1] = top_kind
    return best


@kernel
def _init_leaf(problem: Problem, cells: Cells, cell: int) -> None:
    """Make the cell a leaf, and find its best splits."""
    cells.nodes[cell, FEATURE] = -1
    cells.nodes[cell, KIND] = COMPLETE
    cells.nodes[cell, CHILD] = 0
    splits = cells.splits[cell]
    for rank in range(len(splits)):
        splits[rank, 0] = 0.0
    best = _score_splits(problem, cells, cell, 2 if len(splits) else 0)
    for place in range(len(best)):
        if best[place, 0] > 0 and best[place, 0] > splits[-1, 0]:
            _insert_move(splits, best[place, 0], 0.0, float(place), best[place, 1])


@kernel
def best_moves(
    problem: Problem, cells: Cells, leaves: Ints, merge_bounds: Floats, merges: bool, width: int
) -> Floats:
    """Up to `width` splits or merges that raise the score, best first.

    `merge_bounds` bounds each leaf's gain from merging with an earlier leaf, and is tightened here. New
    leaves come last, so a bound stays true, and few pairs need scoring again.
    """
    nodes = cells.nodes
    counts = cells.counts
    splits = cells.splits
    starts = problem.starts
    features = problem.features
    table = problem.table
    moves = np.zeros((width, 4))
    routes_left = problem.max_routes
    for leaf in leaves:
        routes_left -= nodes[leaf, ROUTES]
    for place, leaf in enumerate(leaves):
        for rank in range(splits.shape[1]):
            gain = splits[leaf, rank, 0]
            target = splits[leaf, rank, 2]
            kind = splits[leaf, rank, 3]
            if gain <= moves[-1, 0]:
                break
            if (
                nodes[leaf, ROUTES] * (count_branches(starts, features[int(target)], int(kind)) - 1)
                <= routes_left
            ):
                _insert_move(moves, gain, float(place), target, kind)
    pooled = np.empty(counts.shape[1], np.int64)
    for second in range(len(leaves) if merges else 0):
        if merge_bounds[second] <= moves[-1, 0]:
            continue
        merge_bounds[second] = 0.0
        alone = log_marginal(counts[leaves[second]], table)
        for first in range(second):
            for outcome in range(len(pooled)):
                pooled[outcome] = counts[leaves[first], outcome]
            apart = alone + log_marginal(pooled, table)
            for outcome in range(len(pooled)):
                pooled[outcome] += counts[leaves[second], outcome]
            gain = log_marginal(pooled, table) - apart
            merge_bounds[second] = max(merge_bounds[second], gain)
            if gain > moves[-1, 0]:
                _insert_move(moves, gain, float(first), float(second), float(MERGE))
    return _filled_moves(moves)


@kernel
def best_parents(problem: Problem, cells: Cells, leaves: Ints, width: int) -> Floats:
    """For a full table: up to `width` features whose complete split of every leaf raises the score."""
    gains = np.zeros(len(problem.features))
    occupied = 0
    for leaf in leaves:
        best = _score_splits(problem, cells, leaf, ONE)
        for place in range(len(gains)):
            gains[place] += best[place, 0]
        occupied += not _is_empty(cells.counts, leaf)
    moves = np.zeros((width, 4))
    for place, feature in enumerate(problem.features):
        if (
            len(leaves) + occupied * (count_branches(problem.starts, feature, COMPLETE) - 1)
            <= problem.max_routes
        ):
            _insert_move(moves, gains[place], float(EVERY_LEAF), float(place), float(COMPLETE))
    return _filled_moves(moves)


@inlined
def _filled_moves(moves: Floats) -> Floats:
    """The moves without the unused rows at the end."""
    count = 0
    while count < len(moves) and moves[count, 0] > 0:
        count += 1
    return moves[:count]


@inlined
def _is_empty(counts: Ints, cell: int) -> bool:
    size = 0
    for outcome in range(counts.shape[1]):
        size += counts[cell, outcome]
    return size == 0


@kernel
def make_move(
    problem: Problem, cells: Cells, size: int, leaves: Ints, merge_bounds: Floats, move: Floats
) -> tuple[Ints, Floats, int]:
    """The leaves and merge bounds after a move, and the number of cells filled. Old cells stay valid."""
    chosen = int(move[1])
    target = int(move[2])
    kind = int(move[3])
    kept = np.empty(len(leaves), np.int64)
    count = 0
    first_new = size
    for place, leaf in enumerate(leaves):
        if kind == MERGE and place == chosen:
            _merge(problem, cells, leaf, leaves[target], size)
            size += 1
        elif place == chosen or (chosen == EVERY_LEAF and not _is_empty(cells.counts, leaf)):
            size += _split(problem, cells, leaf, target, kind, size)
        elif kind != MERGE or place != target:
            kept[count] = place
            count += 1
    after = np.empty(count + size - first_new, np.int64)
    new_bounds = np.empty(count + size - first_new)
    for place in range(len(after)):
        after[place] = leaves[kept[place]] if place < count else first_new + place - count
        new_bounds[place] = merge_bounds[kept[place]] if place < count else np.inf
    return after, new_bounds, size


@kernel
def _split(problem: Problem, cells: Cells, leaf: int, place: int, kind: int, first: int) -> int:
    """Split a leaf into the cells from `first` on, and return their number."""
    nodes, _, rows, is_tested, _ = cells
    tests = problem.tests
    starts = problem.starts
    feature = problem.features[place]
    nodes[leaf, FEATURE] = feature
    nodes[leaf, KIND] = kind
    nodes[leaf, CHILD] = first
    branches = count_branches(starts, feature, kind)
    for child in range(first, first + branches):
        nodes[child, DEPTH] = nodes[leaf, DEPTH] + 1
        nodes[child, ROUTES] = nodes[leaf, ROUTES]
        for other in range(is_tested.shape[1]):
            is_tested[child, other] = is_tested[leaf, other] or other == place
        for word in range(rows.shape[1]):
            rows[child, word] = 0
    for test in range(starts[feature], starts[feature + 1]):
        child = first + branch_of(kind, test - starts[feature])
        for word in range(rows.shape[1]):
            rows[child, word] |= rows[leaf, word] & tests[test, word]
    for child in range(first, first + branches):
        _init_leaf(problem, cells, child)
    return branches


@kernel
def _merge(problem: Problem, cells: Cells, first: int, second: int, child: int) -> None:
    """Merge two leaves into the cell `child`."""
    nodes, _, rows, is_tested, _ = cells
    nodes[first, CHILD] = nodes[second, CHILD] = child
    nodes[child, DEPTH] = max(nodes[first, DEPTH], nodes[second, DEPTH])
    nodes[child, ROUTES] = nodes[first, ROUTES] + nodes[second, ROUTES]
    for place in range(is_tested.shape[1]):
        is_tested[child, place] = is_tested[first, place] or is_tested[second, place]
    for word in range(rows.shape[1]):
        rows[child, word] = rows[first, word] | rows[second, word]
    _init_leaf(problem, cells, child)


@kernel
def grow_graph(problem: Problem) -> tuple[Ints, Ints, float]:
    """The nodes, class counts and score of the graph that hill climbing reaches from one leaf."""
    routes = 1
    for feature in problem.features:
        routes = min(routes * count_branches(problem.starts, feature, COMPLETE), problem.max_routes)
    # Each added route costs at most two cells in a split, and one in a merge.
    cells = make_cells(problem, 3 * routes, ONE)
    leaves = np.zeros(1, np.int64)
    merge_bounds = np.zeros(1)
    size = ONE
    score = log_marginal(cells.counts[0], problem.table)
    while True:
        moves = best_moves(problem, cells, leaves, merge_bounds, len(leaves) > 1, ONE)
        if not len(moves):
            return cells.nodes[:size], cells.counts[:size], score
        leaves, merge_bounds, size = make_move(problem, cells, size, leaves, merge_bounds, moves[0])
        score += moves[0, 0]


@inlined
def _next_cell(nodes: Ints, cell: int, states: States) -> int:
    """The cell that a row goes to next. It is zero from a leaf, or from a test of an unknown value."""
    feature = int(nodes[cell, FEATURE])
    child = int(nodes[cell, CHILD])
    if feature >= 0:
        child = child + branch_of(nodes[cell, KIND], states[feature]) if states[feature] >= 0 else 0
    return child


@kernel
def count_cells(nodes: Ints, states: States, outcomes: Ints, classes: int) -> Ints:
    """The class counts of the rows that pass through each cell."""
    counts = np.zeros((len(nodes), classes), np.int64)
    for row in range(len(states)):
        cell = 0
        own = states[row]
        while True:
            counts[cell, outcomes[row]] += 1
            cell = _next_cell(nodes, cell, own)
            if not cell:
                break
    return counts
