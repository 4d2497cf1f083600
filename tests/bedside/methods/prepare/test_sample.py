import numpy as np

from bedside.methods.prepare.sampling import subsample
from tests.cohorts import make_cohort


def test_only_the_largest_classes_are_thinned():
    outcomes = np.repeat([0, 1, 2], [5000, 20, 900])
    cohort = make_cohort(np.arange(len(outcomes))[:, None], outcomes, classes=4)
    assert subsample(cohort, 1020).class_counts.tolist() == [500, 20, 500, 0]
    assert subsample(cohort, 3000).class_counts.tolist() == [2080, 20, 900, 0]
    assert subsample(cohort, 5920) is cohort
