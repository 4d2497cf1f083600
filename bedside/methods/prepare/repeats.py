"""Repeated rows, as when a patient has several: how much less they say than independent ones.

Every method, interval and recalibration takes its allowance from `design_effect`. A regression weighs each
row by its inverse, and a search that needs whole counts runs on `independent_rows`.
"""

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints
from bedside.kernels.hashing import hash_rows
from bedside.methods.prepare.row_keys import Purpose, group_keys, group_numbers

_MAX_COLUMNS = 40
# The ridge on the slopes within groups, as a share of each variable's variance.
_RIDGE = 0.02
_STORED_NAME = "repeats"


def design_effect(cohort: Cohort) -> float:
    """The number of rows that carry as much information as one independent row. It is 1 with no groups.

    It is Moulton's factor, 1 + (m − 1) × ρx × ρe. Here m is the size of the average row's group, and ρx and
    ρe are the intraclass correlations of the variables, on average, and of the outcome's residuals. Both are
    1 for copies of a patient, and near 0 for the patients of a site.
    """
    if cohort.group is None:
        return 1.0
    # Where the group is a site, the patients within it may still repeat.
    nested = [] if cohort.patients is None or cohort.patients is cohort.group else [cohort.patients]
    # Rounded, so that the order of summing leaves no trace.
    return round(max(_moulton_factor(cohort, codes) for codes in [cohort.group, *nested]), 6)


def design_effect_arrays(effect: float) -> Arrays:
    """The design effect as a model stores it. With no repeats there is nothing to store."""
    return {_STORED_NAME: np.array([effect])} if effect > 1 else {}


def stored_design_effect(learnt: Arrays) -> float:
    """The inverse of `design_effect_arrays`."""
    return float(learnt.get(_STORED_NAME, [1])[0])


def independent_rows(cohort: Cohort, effect: float | None = None) -> Cohort:
    """One row in each `effect`, which is by default the design effect. Of exact copies it keeps one each.

    This is a systematic sample, within each class and along the groups. Every row has the same chance, and
    like rows of one group are neighbours.
    """
    effect = effect or design_effect(cohort)
    if effect == 1 or cohort.group is None:
        return cohort
    groups = group_numbers(cohort.group)
    of_groups = group_keys(cohort, groups, np.zeros(groups.max() + 1, np.int64), Purpose.THINNING)
    order = np.lexsort((hash_rows(np.ascontiguousarray(cohort.values.T)), of_groups[groups], cohort.outcomes))
    kept = []
    for rows in np.split(order, np.cumsum(cohort.class_counts)[:-1]):
        # A class that has any row keeps one.
        count = max(round(len(rows) / effect), min(1, len(rows)))
        kept.append(rows[(2 * np.arange(count) + 1) * len(rows) // max(1, 2 * count)])
    return cohort.take(np.sort(np.concatenate(kept)))


def _moulton_factor(cohort: Cohort, codes: Ints) -> float:
    _, groups, sizes = np.unique(codes, return_inverse=True, return_counts=True)
    if len(sizes) in (1, len(cohort)):
        return 1.0
    # A site may also be a predictor, which says nothing of how alike its patients are.
    columns = [place for name, place in cohort.schema.columns.items() if name != cohort.schema.group]
    variables = _standard_ranks(cohort.values[:, columns[:: max(1, -(-len(columns) // _MAX_COLUMNS))]])
    outcomes = _outcome_columns(cohort)
    # A site's case mix moves its rate without making its patients alike, so what the variables explain within
    # groups is taken out. Where each group has one outcome, that is nothing.
    within = _within_groups(variables, groups)
    ridge = _RIDGE * len(cohort) * np.eye(within.shape[1])
    residuals = outcomes - variables @ np.linalg.solve(within.T @ within + ridge, within.T @ outcomes)
    correlation = _intraclass_correlation(variables, groups) * _intraclass_correlation(residuals, groups)
    return float(1 + (sizes @ sizes / len(cohort) - 1) * correlation)


def _standard_ranks(columns: Floats) -> Floats:
    """The columns as standardised dense ranks, so that no outlier dominates. A blank is zero."""
    standard = np.zeros(columns.shape, order="F")
    for place, cells in enumerate(columns.T):
        is_known = ~np.isnan(cells)
        ranks = np.unique(cells[is_known], return_inverse=True)[1]
        if ranks.any():
            standard[is_known, place] = (ranks - ranks.mean()) / ranks.std()
    return standard


def _outcome_columns(cohort: Cohort) -> Floats:
    """(rows, statuses): an indicator of each. If timed, its martingale residual under a constant hazard."""
    observed: Floats = (cohort.outcomes[:, None] == np.arange(len(cohort.class_counts))).astype(np.float64)
    if not cohort.follow_up or not cohort.follow_up.times.any():
        return observed
    times = cohort.follow_up.times
    events = np.delete(observed, cohort.follow_up.censored, axis=1)
    residuals: Floats = events - np.outer(times / times.sum(), events.sum(axis=0))
    return residuals


def _within_groups(columns: Floats, groups: Ints) -> Floats:
    """Each cell less the mean of its group."""
    sizes = np.bincount(groups)
    centred = columns.copy(order="F")
    for cells in centred.T:
        cells -= (np.bincount(groups, cells) / sizes)[groups]
    return centred


def _intraclass_correlation(columns: Floats, groups: Ints) -> float:
    """1 − the mean square within groups over the total one, pooled over the columns; 1 if none varies."""
    within = (_within_groups(columns, groups) ** 2).sum() / (len(groups) - groups.max() - 1)
    total = ((columns - columns.mean(axis=0)) ** 2).sum() / (len(groups) - 1)
    return max(0.0, float(1 - within / total)) if total > 1e-12 else 1.0
