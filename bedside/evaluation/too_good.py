"""Whether a method's figures look too good to be true, and which variables carry them."""

import numpy as np

from bedside.data import Cohort, Floats
from bedside.evaluation.results import IntervalEstimate
from bedside.methods import screen_variables
from bedside.parallel import one_thread

# Few models of a future event reach this AUC honestly. The interval keeps out a small cohort's luck.
MIN_SUSPECT_AUC = 0.95
MIN_SUSPECT_LOWER_BOUND = 0.9
# The strongest variables are named: up to this many, each at least this strong beside the first.
_MAX_NAMED = 3
_MIN_RELATIVE_STRENGTH = 0.4
_MAX_ROWS = 5_000
_MAX_VARIABLES = 100
_BINS = 8
_RIDGE = 0.01


def looks_too_good(auc: IntervalEstimate) -> bool:
    """Whether an AUC is high enough to suspect a leak. A perfect one may have no interval."""
    is_sure = auc["low"] is None or auc["low"] >= MIN_SUSPECT_LOWER_BOUND
    return (auc["value"] or 0) >= MIN_SUSPECT_AUC and is_sure


def carrying_variables(cohort: Cohort, risks: Floats) -> list[str]:
    """The names of the few variables that most account for the rows' held-out risks, strongest first.

    An additive surrogate is fitted to the risks' log odds by ridge regression. So no model is fitted again,
    and it finds a pair that tells only together, such as the ages at entry and at exit.
    """
    rows = np.random.default_rng(0).permutation(len(cohort))[:_MAX_ROWS]
    sample = cohort.take(rows)
    columns = screen_variables(sample, _MAX_VARIABLES).tolist()
    clipped = risks[rows].clip(1e-3, 1 - 1e-3)
    target = np.log(clipped / (1 - clipped))
    target -= target.mean()
    # (rows, variables, 2)
    terms = np.stack([_terms(sample, column, target) for column in columns], axis=1)
    terms -= terms.mean(axis=0)
    terms /= np.sqrt((terms**2).sum(axis=0)) + 1e-9
    design = terms.reshape(len(rows), -1)
    with one_thread():
        gram = design.T @ design + _RIDGE * np.eye(design.shape[1])
        coefficients = np.linalg.solve(gram, design.T @ target)
    strengths = np.einsum("rvt,vt->rv", terms, coefficients.reshape(-1, 2)).std(axis=0)
    return [
        cohort.schema.variables[columns[place]].name
        for place in np.argsort(-strengths, kind="stable")[:_MAX_NAMED]
        if strengths[place] >= _MIN_RELATIVE_STRENGTH * strengths.max()
    ]


def _terms(cohort: Cohort, column: int, target: Floats) -> Floats:
    """A variable as (rows, 2): a number's rank, and the target's mean in the row's bin, level or blank."""
    cells = cohort.values[:, column]
    is_known = ~np.isnan(cells)
    if cohort.schema.variables[column].levels:
        ranks = np.zeros(len(cells))
        bins = cells
    else:
        known = np.sort(cells[is_known])
        ranks = np.where(is_known, np.searchsorted(known, cells) / max(len(known), 1), 0.5)
        bins = np.floor(_BINS * ranks)
    codes = np.where(is_known, bins + 1, 0).astype(np.int64)
    means = np.bincount(codes, target) / np.maximum(np.bincount(codes), 1)
    return np.column_stack([ranks, means[codes]])
