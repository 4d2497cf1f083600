"""A row index in which one test answers "is the number at most this?"."""

import numpy as np

from bedside.cohort import Cohort
from bedside.prepare.bins import Bins
from bedside.prepare.index import RowIndex


def cumulative_index(bins: Bins, cohort: Cohort) -> RowIndex:
    """A number's test s holds every state up to s. A category's tests are its levels, as ever."""
    index = RowIndex.of(bins, cohort)
    for feature in np.flatnonzero(bins.is_number):
        tests = index.tests[index.starts[feature] : index.starts[feature + 1]]
        np.bitwise_or.accumulate(tests, out=tests)
    return index
