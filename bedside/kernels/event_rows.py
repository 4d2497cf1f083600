"""The passes over every row of a file of events."""

import numpy as np
from numpy.typing import NDArray

from bedside.data import Flags, Ints
from bedside.kernels.compile import borrowing, kernel

_EMPTY = -1


@kernel
def number_hashes(hashes: NDArray[np.uint64]) -> tuple[NDArray[np.int32], Ints]:
    """Each hash's place among the distinct ones, and the row where each of those first comes."""
    places = np.empty(len(hashes), np.int32)
    size = 1024
    while True:
        firsts = np.empty(size // 4, np.int64)
        found = _fill(hashes, np.empty(size, np.uint64), np.full(size, _EMPTY, np.int32), places, firsts)
        if found >= 0:
            return places, firsts[:found]
        size *= 8


@borrowing
def _fill(
    hashes: NDArray[np.uint64],
    keys: NDArray[np.uint64],
    slots: NDArray[np.int32],
    places: NDArray[np.int32],
    firsts: Ints,
) -> int:
    """The number of distinct hashes, by linear probing; or -1 if `firsts` has no room for them."""
    found = 0
    mask = len(slots) - 1
    for row in range(len(hashes)):
        key = hashes[row]
        slot = np.int64(key >> np.uint64(20)) & mask
        while slots[slot] != _EMPTY and keys[slot] != key:
            slot = (slot + 1) & mask
        if slots[slot] == _EMPTY:
            if found == len(firsts):
                return -1
            keys[slot] = key
            slots[slot] = found
            firsts[found] = row
            found += 1
        places[row] = slots[slot]
    return found


@kernel
def wanted_rows(
    subject: NDArray[np.int32], code: NDArray[np.int32], known: Ints, is_wanted: Flags, first_known: Ints
) -> Ints:
    """The rows whose code is wanted. Every row, wanted or not, counts towards its subject's `first_known`."""
    rows = np.empty(len(code), np.int64)
    kept = 0
    for row in range(len(code)):
        if known[row] < first_known[subject[row]]:
            first_known[subject[row]] = known[row]
        rows[kept] = row
        kept += is_wanted[code[row]]
    return rows[:kept]
