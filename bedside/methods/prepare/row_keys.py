"""An order and random draws for a cohort's rows, both of which follow from what the rows hold.

So a model does not depend on how its table was sorted, and when some rows go, the others keep their draws.
"""

from dataclasses import replace
from enum import IntEnum

import numpy as np

from bedside.data import Cohort, Floats, Ints
from bedside.kernels.hashing import hash_rows, rehash


class Purpose(IntEnum):
    """What keys are drawn for. Each has its own, or the rows that one picked would lead in the next."""

    SUBSAMPLE = 0
    FOLDS = 1
    PATHS = 2
    TREES = 3
    HIDING = 4
    TESTING = 5
    THINNING = 6


def in_canonical_order(cohort: Cohort) -> Cohort:
    """The cohort, with rows and group numbers in an order that depends on neither of the table's own.

    Stored models count on this order, so it must never change.
    """
    beside = [cohort.outcomes, *([] if cohort.times is None else [cohort.times])]
    contents = rehash(_hashes(cohort.values), _hashes(np.column_stack(beside)))
    ties: list[Ints | Floats] = []
    if cohort.group is not None:
        groups = group_numbers(cohort.group)
        signatures = np.zeros(groups.max() + 1, np.int64)
        np.add.at(signatures, groups, contents)
        ties = [groups, signatures[groups]]
    # A score may be read from an auxiliary column. These break only the last ties, since an id may be one.
    ties = [*(cohort.auxiliaries[name] for name in sorted(cohort.auxiliaries)), *ties]
    taken = replace(cohort.take(np.lexsort((*ties, contents))), report=cohort.report)
    return taken if taken.group is None else replace(taken, group=group_numbers(taken.group))


def group_numbers(codes: Ints) -> Ints:
    """Each row's group, numbered from zero in order of first appearance."""
    _, firsts, groups = np.unique(codes, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[groups]


def row_keys(cohort: Cohort, purpose: Purpose) -> Ints:
    """A random key for each row, from its values. Rows that are alike still get different keys."""
    return _distinct(_hashes(cohort.values), cohort.outcomes, purpose)


def group_keys(cohort: Cohort, groups: Ints, classes: Ints, purpose: Purpose) -> Ints:
    """A random key for each group, given each one's class. Copies of a group's rows do not change it."""
    lowest = np.full(len(classes), np.iinfo(np.int64).max)
    np.minimum.at(lowest, groups, _hashes(cohort.values))
    return _distinct(lowest, classes, purpose)


def fractions(keys: Ints, count: int) -> Floats:
    """(keys, count): uniform draws from 0 to 1, each row of which follows from its key alone."""
    bits = rehash(np.repeat(keys, count), np.tile(np.arange(count), len(keys)))
    return bits.reshape(len(keys), count) / 2.0**62


def _hashes(table: Floats) -> Ints:
    return hash_rows(np.ascontiguousarray(table.T, np.float64))


def _distinct(hashes: Ints, classes: Ints, purpose: Purpose) -> Ints:
    """The hashes, each mixed with its class, the purpose, and the number of like ones before it."""
    hashes = rehash(hashes, classes.astype(np.int64) + (purpose << 32))
    order = np.argsort(hashes, kind="stable")
    ascending = hashes[order]
    earlier = np.empty_like(order)
    earlier[order] = np.arange(len(order)) - ascending.searchsorted(ascending)
    return rehash(hashes, earlier)
