"""The rows that a blanket search reads: not too many, complete and discrete."""

import numpy as np

from bedside.arrays import Floats, Ints, States
from bedside.cohort import Cohort
from bedside.kernels.states import assign_states
from bedside.prepare.bins import Bins
from bedside.prepare.impute import impute


def thinned(cohort: Cohort, most: int, seed: int) -> Cohort:
    """At most `most` rows. The common classes give way, since a rare one has no rows to spare."""
    if len(cohort) <= most:
        return cohort
    random, kept = np.random.default_rng(seed), []
    for rank, outcome in enumerate(np.argsort(cohort.class_counts, kind="stable")):
        share = most // (len(cohort.class_counts) - rank)
        kept.append(random.permutation(np.flatnonzero(cohort.outcomes == outcome))[:share])
        most -= len(kept[-1])
    return cohort.take(np.sort(np.concatenate(kept)))


def class_offsets(cohort: Cohort, kept_outcomes: Ints | States) -> Floats:
    """What to add to each class's log weight to undo `thinned`."""
    kept = np.bincount(kept_outcomes, minlength=len(cohort.class_counts))
    offsets: Floats = np.log((cohort.class_counts + 1) / (kept + 1))
    return offsets


def complete_states(cohort: Cohort, bins: Bins, seed: int) -> States:
    """(rows, features). Only the variables in play are imputed, and a blank that is a finding is not."""
    values = np.ascontiguousarray(cohort.values[:, bins.columns])
    imputed = bins.blank_states < 0
    values[:, imputed] = impute(values[:, imputed], bins.is_number[imputed], seed)
    features = np.arange(len(bins))
    return assign_states(values, features, bins.is_number, bins.cuts, bins.starts, bins.blank_states)
