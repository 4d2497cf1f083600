"""How much less a cohort says than its size suggests, when a patient has several rows."""

import numpy as np

from bedside.data import Cohort

_MAX_COLUMNS = 200


def design_effect(cohort: Cohort) -> float:
    """How many rows it takes to say as much as one independent row would. It is 1 with no groups.

    A variable's link with the outcome is a sum over rows. This compares that sum's variance between groups
    with its variance between rows, so a site, whose patients are little alike, counts for little.
    """
    if cohort.group is None:
        return 1.0
    _, groups = np.unique(cohort.group, return_inverse=True)
    errors = (cohort.outcomes == cohort.class_counts.argmax()) - cohort.class_counts.max() / len(cohort)
    width = cohort.values.shape[1]
    ratios = []
    for cells in cohort.values.T[:: max(1, width // _MAX_COLUMNS)]:
        is_known = ~np.isnan(cells)
        if not is_known.any():
            continue
        # Ranks, since an outlier would make all of the variance.
        ranks = np.unique(cells[is_known], return_inverse=True)[1]
        products = (ranks - ranks.mean()) * errors[is_known]
        products -= products.mean()
        if products.any():
            ratios.append((np.bincount(groups[is_known], products) ** 2).sum() / (products**2).sum())
    return max(1.0, float(np.median(ratios))) if ratios else 1.0
