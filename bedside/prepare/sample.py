"""Letting some rows stand in for a large cohort, without losing the patients of a rare class."""

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.cohort import Cohort


def sample_rows(cohort: Cohort, most: int) -> Ints:
    """At most about `most` rows, ascending. Only the largest classes are thinned."""
    if len(cohort) <= most:
        return np.arange(len(cohort))
    counts = np.sort(cohort.class_counts)
    # The quota if the smallest 0, 1, 2... classes are kept whole; the true one is the highest.
    quota = max(1, ((most - (np.cumsum(counts) - counts)) // np.arange(len(counts), 0, -1)).max())
    random = np.random.default_rng(0)
    classes = (np.flatnonzero(cohort.outcomes == outcome) for outcome in range(len(counts)))
    return np.sort(np.concatenate([random.permutation(rows)[:quota] for rows in classes]))


def subset(cohort: Cohort, rows: Ints) -> Cohort:
    """Like `take` for ascending rows, but all of them need no copy."""
    return cohort if len(rows) == len(cohort) else cohort.take(rows)


def thinned(cohort: Cohort, most: int) -> Cohort:
    return subset(cohort, sample_rows(cohort, most))


def reweighted(probabilities: Floats, sample_rates: Floats, cohort: Cohort) -> Floats:
    """Carry probabilities learnt on a sample back to the cohort's mix of classes, by Bayes' rule."""
    weights = probabilities * (cohort.base_rates / sample_rates)
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares
