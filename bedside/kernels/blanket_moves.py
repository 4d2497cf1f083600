"""The moves between Markov blankets: add, delete or reverse one arc.

Node 0 is the outcome. A structure is an array that holds each node's parents as the bits of an integer.
A move packs (head, tail, reverse) into an integer. It toggles the arc from tail to head and, to reverse,
adds the opposite one.
"""

from collections.abc import Callable
from typing import cast

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.bits import popcount
from bedside.kernels.compile import borrowing

OUTCOME = 0
# Keeps every set of nodes a positive 64-bit integer.
MAX_NODES = 63
# Given a bare constant, Numba would compile the callee once more for that very value.
any_int = cast(Callable[[int], int], np.int64)


@borrowing
def lowest(nodes: int) -> int:
    """The lowest-numbered node in a set of nodes."""
    return popcount(np.uint64((nodes & -nodes) - 1))


@borrowing
def toggled(node: int, parents: int, tail: int) -> int:
    """The node's parents once the arc from `tail` is added or deleted.

    Only the outcome and its children have parents, so a node that is no longer a child gets none.
    """
    changed = parents ^ (1 << tail)
    return changed if node == OUTCOME or changed & (1 << OUTCOME) else 0


@borrowing
def unpack(move: int) -> tuple[int, int, int]:
    """A move's head, its tail, and 1 if it reverses the arc."""
    return move >> 7, move >> 1 & 63, move & 1


@borrowing
def make_move(structure: Ints, move: int, after: Ints) -> None:
    """Fill `after` with the structure that results from the move."""
    head, tail, reverse = unpack(move)
    for node in range(len(structure)):
        after[node] = structure[node]
    after[head] = toggled(head, structure[head], tail)
    if reverse:
        after[tail] = toggled(tail, structure[tail], head)


@borrowing
def _descends(structure: Ints, parents: int, ancestor: int) -> bool:
    """Whether a node with these parents is a descendant of `ancestor`. This is the test for cycles."""
    seen = frontier = parents
    while frontier and not seen >> ancestor & 1:
        unseen = structure[lowest(frontier)] & ~seen
        seen |= unseen
        frontier = frontier & (frontier - 1) | unseen
    return bool(seen >> ancestor & 1)


@borrowing
def _tails_over(gains: Floats, head: int, floor: float) -> int:
    """The set of nodes whose arc to `head` gains more than `floor` when it is toggled."""
    tails = 0
    for tail in range(np.uint64(len(gains) if gains[head, head] > floor else 0)):
        tails |= (gains[head, tail] > floor) << any_int(tail)
    return tails & ~(1 << head)


@borrowing
def best_move(structure: Ints, gains: Floats) -> tuple[int, float]:
    """The first of the legal moves that gain most, and its gain. That is zero if no move gains.

    gains[head, tail] is what toggling that arc adds to the head's score, or −inf if it is not allowed;
    gains[head, head] is the row's largest.
    """
    best = 0
    floor = 0.0
    for head in range(len(structure)):
        parents = structure[head]
        # Where no arc gains enough by itself, a reversal still may.
        tails = parents | _tails_over(gains, head, floor)
        while tails:
            tail = lowest(tails)
            tails &= tails - 1
            is_present = parents >> tail & 1
            gain = gains[head, tail]
            if gain > floor and (is_present or not _descends(structure, structure[tail], head)):
                best = head << 7 | tail << 1
                floor = gain
            gain += gains[tail, head]
            if is_present and gain > floor and not _descends(structure, toggled(head, parents, tail), tail):
                best = head << 7 | tail << 1 | 1
                floor = gain
    return best, floor


@borrowing
def _find_descendants(structure: Ints, descendants: Ints) -> None:
    """Fill in each node's descendants, by Warshall's algorithm."""
    descendants[:] = 0
    for head in range(len(structure)):
        parents = structure[head]
        while parents:
            descendants[lowest(parents)] |= 1 << head
            parents &= parents - 1
    for middle in range(len(structure)):
        below = descendants[middle]
        for node in range(np.uint64(len(structure) if below and structure[middle] else 0)):
            descendants[node] |= below & -(descendants[node] >> middle & 1)


@borrowing
def list_moves(
    structure: Ints, gains: Floats, floor: float, descendants: Ints, moves: Ints, move_gains: Floats
) -> int:
    """Write out the legal moves that gain more than `floor`, and return their number.

    `gains` is as for `best_move`. `descendants` is scratch space: with so many moves to test for cycles, it
    pays to find them all first.
    """
    _find_descendants(structure, descendants)
    count = 0
    for head in range(len(structure)):
        parents = structure[head]
        tails = parents | _tails_over(gains, head, floor) & ~descendants[head]
        while tails:
            tail = lowest(tails)
            tails &= tails - 1
            # Each is written, and kept only by moving on: a branch would often be mispredicted.
            moves[count] = head << 7 | tail << 1
            move_gains[count] = gains[head, tail]
            count += gains[head, tail] > floor
            gain = gains[head, tail] + gains[tail, head]
            moves[count] = head << 7 | tail << 1 | 1
            move_gains[count] = gain
            is_acyclic = toggled(head, parents, tail) & descendants[tail] == 0
            count += parents >> tail & 1 & (gain > floor) & is_acyclic
    return count
