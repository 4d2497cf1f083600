"""Choosing a setting inside `learn`, on rows that the trial fits have not seen."""

from collections.abc import Callable

import numpy as np

from models.arrays import Floats
from models.cohort import Cohort

FOLDS = 5
# This many held-out rows settle the matter, so a large cohort needs only one trial fit.
ENOUGH = 1500


def held_out_losses(cohort: Cohort, trial: Callable[[Cohort, Floats], Floats]) -> Floats:
    """Each setting's total log loss.

    `trial(training, patients)` fits from scratch, and returns (settings, patients, classes) probabilities.
    """
    order = np.lexsort((np.random.default_rng(0).random(len(cohort)), cohort.outcomes))
    losses, seen = [], 0
    for fold in range(min(FOLDS, len(cohort))):
        held_out = order[fold::FOLDS]
        tested = cohort.take(held_out[:: -(-len(held_out) // (4 * ENOUGH))])
        training = cohort.take(np.setdiff1d(order, held_out))
        probabilities = trial(training, training.support.confine(tested.values))
        losses.append(-np.log(probabilities[:, np.arange(len(tested)), tested.outcomes]).sum(axis=1))
        seen += len(tested)
        if seen >= ENOUGH:
            break
    total: Floats = np.sum(losses, axis=0)
    return total


def sample(cohort: Cohort, most: int) -> Cohort:
    """At most `most` rows, the same ones every time."""
    if len(cohort) <= most:
        return cohort
    return cohort.take(np.sort(np.random.default_rng(0).choice(len(cohort), most, replace=False)))
