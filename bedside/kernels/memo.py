"""A store of fixed size for arrays of numbers, each found by a node and its parents."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.kernels.compile import borrowing

ABSENT = -1


class Memo(NamedTuple):
    """A hash table that is emptied when full, so an offset is valid only until the next `remember`."""

    # An open-addressed table of (node + 1, parents, offset into `values`). Zero marks a free slot.
    slots: Ints
    values: Floats
    # How many slots and how many values are taken.
    taken: Ints


def empty_memo(entries: int, values: int) -> Memo:
    """An empty store. `entries` is a power of two, and `values` at least the length of any one array."""
    return Memo(np.zeros((2 * entries, 3), np.int64), np.empty(values), np.zeros(2, np.int64))


@borrowing
def _slot(slots: Ints, node: int, parents: int) -> int:
    """The slot that holds this key, or the free one where it would go (linear probing)."""
    mixed = (parents ^ (parents >> 29)) * 0x2545F4914F6CDD1D + node * 0x61C8864680B583EB
    slot = (mixed >> 40) & (len(slots) - 1)
    while slots[slot, 0] != 0 and (slots[slot, 0] != node + 1 or slots[slot, 1] != parents):
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@borrowing
def find(slots: Ints, node: int, parents: int) -> int:
    """The offset of the values stored under this key, or ABSENT."""
    slot = _slot(slots, node, parents)
    return int(slots[slot, 2]) if slots[slot, 0] else ABSENT


@borrowing
def forget(memo: Memo) -> None:
    """Empty the store."""
    for slot in range(len(memo.slots)):
        memo.slots[slot, 0] = 0
    memo.taken[0] = memo.taken[1] = 0


@borrowing
def remember(memo: Memo, node: int, parents: int, values: Floats) -> int:
    """Keep the values under a key that is absent, and return their offset."""
    slots = memo.slots
    taken = memo.taken
    if 2 * taken[0] >= len(slots) or taken[1] + len(values) > len(memo.values):
        forget(memo)
    slot = _slot(slots, node, parents)
    offset = int(taken[1])
    slots[slot, 0] = node + 1
    slots[slot, 1] = parents
    slots[slot, 2] = offset
    for index in range(len(values)):
        memo.values[offset + index] = values[index]
    taken[0] += 1
    taken[1] += len(values)
    return offset
