"""A cohort's rows as bitsets, one for each state of each feature."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Bits, Ints
from models.cohort import Cohort
from models.kernels.bits import one_hot, pack
from models.prepare.bins import Bins


@dataclass(frozen=True, eq=False)
class RowIndex:
    """Rows are grouped by class, and each class starts a new word, so one pass counts every class."""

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
        places = np.empty(len(cohort), np.int64)
        for outcome, count in enumerate(cohort.class_counts):
            places[cohort.outcomes == outcome] = bounds[outcome] * 64 + np.arange(count)
        starts = np.cumsum([0, *bins.arities])
        tests = np.empty((starts[-1], bounds[-1]), np.uint64)
        known = np.empty((len(bins), bounds[-1]), np.uint64)
        codes = np.full(bounds[-1] * 64, -1, np.int16)
        for feature, states in enumerate(bins.states(cohort.values).T):
            codes[places] = states
            tests[starts[feature] : starts[feature + 1]] = one_hot(codes, int(bins.arities[feature]))
            known[feature] = pack(codes >= 0)
        codes[places] = cohort.outcomes
        return cls(tests, starts, known, one_hot(codes, len(cohort.class_counts)), bounds)
