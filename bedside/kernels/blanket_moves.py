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
any_bool = cast(Callable[[bool], bool], np.bool_)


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
def list_moves(
    structure: Ints, gains: Floats, floor: float, only_improving: bool, moves: Ints, move_gains: Floats
) -> int:
    """Write out the legal moves that gain more than `floor`, and return their number.

    gains[head, tail] is what toggling that arc adds to the head's score, or −inf if it is not allowed;
    gains[head, head] is the row's largest. With `only_improving`, each move beats those before it.
    """
    count = 0
    for head in range(len(structure)):
        parents = structure[head]
        # Where no arc gains enough by itself, a reversal still may.
        tails = parents
        if gains[head, head] > floor:
            for tail in range(len(structure)):
                tails |= (gains[head, tail] > floor) << tail
        tails &= ~(1 << head)
        while tails:
            tail = lowest(tails)
            tails &= tails - 1
            present = parents >> tail & 1
            for reverse in range(1 + present):
                gain = gains[head, tail] + gains[tail, head] if reverse else gains[head, tail]
                if gain <= floor:
                    continue
                if reverse or not present:
                    above = toggled(head, parents, tail) if reverse else structure[tail]
                    if _descends(structure, above, tail if reverse else head):
                        continue
                moves[count] = head << 7 | tail << 1 | reverse
                move_gains[count] = gain
                count += 1
                if only_improving:
                    floor = gain
    return count
