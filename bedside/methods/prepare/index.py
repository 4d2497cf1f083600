"""A cohort's rows as bitsets, one for each state of each feature."""

from dataclasses import dataclass

import numpy as np

from bedside.data import Bits, Cohort, Ints
from bedside.kernels.binning import index_rows
from bedside.methods.prepare.bins import Bins


@dataclass(frozen=True, eq=False)
class RowIndex:
    """The sets of rows in each state, known in each feature, and in each class.

    Rows are grouped by class, and each class starts a new word, so one pass counts every class.
    """

    # Feature f's states are tests[starts[f] : starts[f + 1]].
    tests: Bits
    starts: Ints
    # (features, words): the rows that are in some state of the feature.
    known: Bits
    # (classes, words). Class k has the words from bounds[k] up to bounds[k + 1].
    classes: Bits
    bounds: Ints

    @classmethod
    def of(cls, bins: Bins, cohort: Cohort) -> "RowIndex":
        bounds = np.cumsum([0, *-(-cohort.class_counts // 64)])
        starts = np.cumsum(np.append(0, bins.arities))
        tests, known, classes = index_rows(bins.states(cohort.values), cohort.outcomes, starts, bounds)
        return cls(tests, starts, known, classes, bounds)


def cumulative_index(bins: Bins, cohort: Cohort) -> RowIndex:
    """An index in which a number's test s holds the rows in every state up to s.

    A category's tests remain its levels.
    """
    index = RowIndex.of(bins, cohort)
    for feature in np.flatnonzero(bins.is_number):
        tests = index.tests[index.starts[feature] : index.starts[feature + 1]]
        np.bitwise_or.accumulate(tests, out=tests)
    return index
