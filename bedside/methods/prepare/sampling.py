"""Choosing rows: subsamples of a large cohort, and inner cross-validation to tune a setting."""

from collections.abc import Callable, Iterator

import numpy as np

from bedside.data import Cohort, Floats, Ints
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.row_keys import Purpose, group_keys, group_numbers, row_keys

FOLDS = 5
# This many held-out rows suffice to choose a setting, so a large cohort needs only one fold fit.
ENOUGH = 1500


def subsample_rows(cohort: Cohort, max_rows: int) -> Ints:
    """The ascending positions of at most about `max_rows` rows. Only the largest classes are sampled.

    That changes the mix of classes, which `correct_for_subsampling` undoes.
    """
    if len(cohort) <= max_rows:
        return np.arange(len(cohort))
    counts = np.sort(cohort.class_counts)
    # The quota if the smallest 0, 1, 2... classes are kept whole; the true one is the highest.
    quota = max(1, ((max_rows - (np.cumsum(counts) - counts)) // np.arange(len(counts), 0, -1)).max())
    shuffled = np.argsort(row_keys(cohort, Purpose.SUBSAMPLE))
    outcomes = cohort.outcomes[shuffled]
    return np.sort(np.concatenate([shuffled[outcomes == outcome][:quota] for outcome in range(len(counts))]))


def random_rows(cohort: Cohort, max_rows: int, purpose: Purpose) -> Ints:
    """The ascending positions of a simple random sample of at most `max_rows` rows."""
    return np.sort(np.argsort(row_keys(cohort, purpose))[:max_rows])


def take_rows(cohort: Cohort, rows: Ints) -> Cohort:
    """The cohort of these ascending rows. It is the same object if they are all of its rows."""
    return cohort if len(rows) == len(cohort) else cohort.take(rows)


def subsample(cohort: Cohort, max_rows: int) -> Cohort:
    """The cohort of the rows that `subsample_rows` picks."""
    return take_rows(cohort, subsample_rows(cohort, max_rows))


def correct_for_subsampling(probabilities: Floats, sample_rates: Floats, cohort: Cohort) -> Floats:
    """Probabilities learnt on a subsample, moved to the cohort's mix of classes by Bayes' rule.

    This is the prior correction of case-control studies.
    """
    weights = probabilities * (cohort.base_rates / sample_rates)
    shares: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return shares


def held_out_splits(cohort: Cohort, enough: int = ENOUGH) -> Iterator[tuple[Cohort, Cohort]]:
    """Stratified (training, tested) folds, until the effective number of tested rows reaches `enough`.

    The rows of one group, such as a patient's, are never on both sides, and each counts as less than one.
    """
    groups = _groups(cohort)
    sizes = np.bincount(groups)
    strata = np.rint(np.bincount(groups, cohort.outcomes) / sizes).astype(np.int64)
    order = np.lexsort((group_keys(cohort, groups, strata, Purpose.FOLDS), strata))
    # Dealing out gives each fold its share of a stratum. It takes that share as one run of the keys, so that
    # a group's leaving moves only those at the ends of the runs.
    dealt = np.arange(len(sizes)) % FOLDS
    folds = np.empty_like(dealt)
    folds[order] = dealt[np.lexsort((dealt, strata[order]))]
    repeats = design_effect(cohort)
    max_tested = round(4 * enough * repeats)
    seen = 0.0
    for fold in range(min(FOLDS, len(sizes))):
        is_held_out = folds[groups] == fold
        tested = cohort.take(np.flatnonzero(is_held_out))
        if len(tested) > max_tested:
            tested = tested.take(random_rows(tested, max_tested, Purpose.TESTING))
        yield cohort.take(np.flatnonzero(~is_held_out)), tested
        seen += len(tested) / repeats
        if seen >= enough:
            return


def _groups(cohort: Cohort) -> Ints:
    """Each row's group, numbered from zero. With no groups, or only one, each row is its own."""
    if cohort.group is None or np.ptp(cohort.group) == 0:
        return np.arange(len(cohort))
    return group_numbers(cohort.group)


def cross_validated_setting(
    cohort: Cohort, settings: Floats, fit_fold: Callable[[Cohort, Floats, Floats], Floats]
) -> float:
    """The setting with the lowest held-out log loss. A tie goes to the last, so put the most cautious there.

    `fit_fold(training, patients, settings)` fits from scratch, and gives (settings, patients, classes).
    """
    losses = _held_out_losses(cohort, settings, fit_fold)
    return float(settings[np.isclose(losses, losses.min(), rtol=1e-9)][-1])


def cross_validated_penalty(
    cohort: Cohort, penalties: Floats, fit_fold: Callable[[Cohort, Floats, Floats], Floats]
) -> float:
    """The penalties' geometric mean, weighted by their held-out likelihood. See `cross_validated_setting`.

    Where many predict about equally well, the best of them is a matter of chance.
    """
    losses = _held_out_losses(cohort, penalties, fit_fold)
    return float(np.exp(np.average(np.log(penalties), weights=np.exp(losses.min() - losses))))


def _held_out_losses(
    cohort: Cohort, settings: Floats, fit_fold: Callable[[Cohort, Floats, Floats], Floats]
) -> Floats:
    losses = np.zeros(len(settings))
    for training, tested in held_out_splits(cohort) if len(cohort) > 1 else ():
        probabilities = fit_fold(training, training.ranges.clip(tested.values), settings)
        losses -= np.log(probabilities[:, np.arange(len(tested)), tested.outcomes]).sum(axis=1)
    return losses
