"""Guided paths: finding each patient's nearest group, and counting it in the whole cohort."""

from typing import NamedTuple

import numpy as np

from bedside.data import Bits, Flags, Floats, Ints, States
from bedside.kernels.bits import count_both
from bedside.kernels.blanks import allocate_blanks, scale_to_counts
from bedside.kernels.compile import kernel
from bedside.kernels.similar import RISKS, Index, nearest_groups, unrevealing, within


class Rows(NamedTuple):
    """All the cohort's rows, as `cumulative_index` gives them."""

    tests: Bits
    starts: Ints
    known: Bits
    classes: Bits
    is_number: Flags
    has_informative_blanks: Flags
    # In rows. See `unrevealing`.
    min_excluded: float


@kernel
def _passing(rows: Rows, tests: Ints) -> Bits:
    """For each (feature, lowest state, highest state), the rows in that range."""
    passing = np.empty((len(tests), rows.tests.shape[1]), np.uint64)
    for place in range(len(tests)):
        feature, lowest, highest = tests[place]
        first = rows.starts[feature]
        for word in range(passing.shape[1]):
            passing[place, word] = rows.tests[first + highest, word]
            if rows.is_number[feature] and lowest:
                passing[place, word] &= ~rows.tests[first + lowest - 1, word]
    return passing


@kernel
def _count(rows: Rows, tests: Ints, passing: Bits, counts: Ints, adjusted: Floats) -> None:
    """Fill in a group's class counts, and the same after allowing for informative blanks.

    Those blanks are shared out among the rows that meet the group's other conditions.
    """
    parent = np.full(rows.tests.shape[1], ~np.uint64(0))
    known = parent.copy()
    members = parent.copy()
    for place in range(len(tests)):
        feature = tests[place, 0]
        is_informative = rows.has_informative_blanks[feature]
        for word in range(len(members)):
            members[word] &= passing[place, word]
            known[word] &= rows.known[feature, word] if is_informative else passing[place, word]
            if not is_informative:
                parent[word] &= passing[place, word]
    parent_counts = np.empty_like(counts)
    known_counts = np.empty_like(counts)
    for outcome in range(len(counts)):
        counts[outcome] = count_both(members, rows.classes[outcome])
        known_counts[outcome] = count_both(known, rows.classes[outcome])
        parent_counts[outcome] = count_both(parent, rows.classes[outcome])
        adjusted[outcome] = parent_counts[outcome]
    allocate_blanks(adjusted, parent_counts, known_counts, counts, adjusted)
    scale = scale_to_counts(adjusted, counts)
    for outcome in range(len(counts)):
        adjusted[outcome] *= scale


@kernel
def guided_groups(
    index: Index, rows: Rows, patients: States, candidates: Ints, risks: Floats, max_conditions: int
) -> tuple[Ints, Ints, Floats, Floats]:
    """For each patient, the nearest group's conditions, both of `_count`'s counts, and its mean risks.

    `candidates` and `risks` have a row for each patient. Conditions are as `nearest_groups` gives them.
    """
    groups = np.full((len(patients), max_conditions, 3), -1)
    counts = np.empty((len(patients), len(rows.classes)), np.int64)
    adjusted = np.empty(counts.shape)
    means = np.zeros(risks.shape)
    everyone = np.arange(len(index.moments))
    for patient in range(len(patients)):
        found, costs = nearest_groups(
            index, patients[patient], candidates[patient], risks[patient], max_conditions
        )
        nearest = found[costs.argmin()]
        tests = nearest[: np.count_nonzero(nearest[:, 0] >= 0)]
        tests = tests[unrevealing(_passing(rows, tests), rows.min_excluded)]
        _count(rows, tests, _passing(rows, tests), counts[patient], adjusted[patient])
        members = everyone
        for place in range(len(tests)):
            feature, lowest, highest = tests[place]
            groups[patient, place] = feature, lowest, highest
            members = within(members, index.by_feature[feature], lowest, highest)
        for row in members:
            for outcome in range(risks.shape[1]):
                means[patient, outcome] += index.moments[row, RISKS + outcome] / len(members)
    return groups, counts, adjusted, means
