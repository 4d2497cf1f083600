"""The design effect of clustered rows, as when a patient has several."""

import numpy as np

from bedside.data import Cohort

_MAX_COLUMNS = 200


def design_effect(cohort: Cohort) -> float:
    """The number of rows that carry as much information as one independent row. It is 1 with no groups.

    For each variable, take the score statistic for its association with the commonest class. The design
    effect is the median ratio of its cluster-robust (sandwich) variance to its variance under independence.
    Sites, whose patients are little alike, give a ratio near 1.
    """
    if cohort.group is None:
        return 1.0
    _, groups = np.unique(cohort.group, return_inverse=True)
    residuals = (cohort.outcomes == cohort.class_counts.argmax()) - cohort.class_counts.max() / len(cohort)
    width = cohort.values.shape[1]
    ratios = []
    for cells in cohort.values.T[:: max(1, width // _MAX_COLUMNS)]:
        is_known = ~np.isnan(cells)
        if not is_known.any():
            continue
        # Dense ranks, so that one outlier cannot dominate the variance.
        ranks = np.unique(cells[is_known], return_inverse=True)[1]
        scores = (ranks - ranks.mean()) * residuals[is_known]
        scores -= scores.mean()
        if scores.any():
            ratios.append((np.bincount(groups[is_known], scores) ** 2).sum() / (scores**2).sum())
    return max(1.0, float(np.median(ratios))) if ratios else 1.0
