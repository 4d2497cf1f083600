"""Sets of rows as bits, and counting them."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import extending, types

from bedside.data import Bits, Flags, Ints
from bedside.kernels.compile import inlined, kernel


def _ctpop(_context: Any, _word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, args: builder.ctpop(args[0])


# The processor's own instruction; callable only from a kernel.
popcount = cast(Callable[[np.uint64], int], extending.intrinsic(_ctpop))


def pack(flags: Flags) -> Bits:
    """Flags of shape (..., rows) as bitsets of shape (..., words).

    Row r is bit r % 64 of word r // 64. Unused bits are zero.
    """
    rows = flags.shape[-1]
    packed = np.zeros((*flags.shape[:-1], -(-rows // 64) * 8), np.uint8)
    packed[..., : -(-rows // 8)] = np.packbits(flags, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def one_hot(codes: np.ndarray[Any, Any], count: int) -> Bits:
    """(count, words): the rows that have each code. A negative code is in none."""
    return pack(codes == np.arange(count)[:, None])


@inlined
def count_both(first: Bits, second: Bits) -> int:
    """The number of rows that are in both sets."""
    total = 0
    for word in range(len(first)):
        total += popcount(first[word] & second[word])
    return total


@inlined
def count_span(first: Bits, first_set: int, second: Bits, second_set: int, start: int, stop: int) -> int:
    """The number of rows in both sets, within a span of words.

    It makes no array views, which cost more than a short count.
    """
    total = 0
    # Unsigned indices cannot wrap around, which lets the loop be vectorised.
    for word in range(np.uint64(start), np.uint64(stop)):
        total += popcount(first[first_set, word] & second[second_set, word])
    return total


@kernel
def class_counts(rows: Bits, tests: Bits, classes: Bits) -> Ints:
    """For each test and class, the number of `rows` that pass the test.

    Shapes: rows (words,), tests (t, words), classes (c, words); result (t, c).
    """
    counts = np.empty((len(tests), len(classes)), np.int64)
    for outcome in range(len(classes)):
        members = rows & classes[outcome]
        for test in range(len(tests)):
            counts[test, outcome] = count_both(members, tests[test])
    return counts
