"""Choosing a setting inside `learn`, on rows that the trial fits have not seen."""

from collections.abc import Callable, Iterator

import numpy as np

from bedside.arrays import Floats
from bedside.cohort import Cohort

FOLDS = 5
# This many held-out rows settle the matter, so a large cohort needs only one trial fit.
ENOUGH = 1500


def held_out_splits(cohort: Cohort, enough: int = ENOUGH) -> Iterator[tuple[Cohort, Cohort]]:
    """Stratified (training, tested) folds, until `enough` rows have been tested."""
    order = np.lexsort((np.random.default_rng(0).random(len(cohort)), cohort.outcomes))
    seen = 0
    for fold in range(min(FOLDS, len(cohort))):
        held_out = order[fold::FOLDS]
        tested = cohort.take(held_out[:: -(-len(held_out) // (4 * enough))])
        yield cohort.take(np.delete(np.arange(len(cohort)), held_out)), tested
        seen += len(tested)
        if seen >= enough:
            return


def best_setting(
    cohort: Cohort, settings: Floats, trial: Callable[[Cohort, Floats, Floats], Floats]
) -> float:
    """The setting with the lowest held-out log loss. A tie goes to the last, so put the most cautious there.

    `trial(training, patients, settings)` fits from scratch, and gives (settings, patients, classes).
    """
    losses = np.zeros(len(settings))
    for training, tested in held_out_splits(cohort) if len(cohort) > 1 else ():
        probabilities = trial(training, training.support.confine(tested.values), settings)
        losses -= np.log(probabilities[:, np.arange(len(tested)), tested.outcomes]).sum(axis=1)
    return float(settings[np.isclose(losses, losses.min(), rtol=1e-9)][-1])
