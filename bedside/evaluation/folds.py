"""Assigning rows to folds and to samples, stratified by class."""

import numpy as np

from bedside.data import Ints

# Balancing takes a step for each group, so past this many they are first bundled at random.
_MAX_BUNDLES = 2_000


def stratified_folds(outcomes: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, exactly as scikit-learn's shuffled StratifiedKFold assigns them.

    Importing that library would take a second, which is a quarter of a small evaluation.
    """
    random = np.random.RandomState(seed)
    folds = np.empty(len(outcomes), dtype=np.int64)
    members = [np.flatnonzero(outcomes == k) for k in np.flatnonzero(np.bincount(outcomes))]
    assigned = 0
    # Class by class, in order of first appearance, rows go to the folds in rotation.
    for rows in sorted(members, key=lambda rows: rows[0]):
        folds[rows] = random.permutation(np.sort(np.arange(assigned, assigned + len(rows)) % count))
        assigned += len(rows)
    return folds


def grouped_folds(outcomes: Ints, groups: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, with each group kept whole and each class as even as that allows.

    Groups are numbered from 0, with no holes. scikit-learn's StratifiedGroupKFold has the same aim, but takes
    minutes when each patient is a group.
    """
    bundles = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _MAX_BUNDLES
    shares = np.zeros((bundles.max() + 1, outcomes.max() + 1))
    np.add.at(shares, (bundles, outcomes), 1)
    shares /= np.maximum(shares.sum(axis=0), 1)
    fold_shares = np.zeros((count, shares.shape[1]))
    folds = np.empty(len(shares), dtype=np.int64)
    for step, bundle in enumerate(np.argsort(-shares.sum(axis=1), kind="stable")):
        # Largest first: one to each fold, then each to the fold that has least of its classes.
        folds[bundle] = step if step < count else np.argmin(fold_shares @ shares[bundle])
        fold_shares[folds[bundle]] += shares[bundle]
    by_row: Ints = folds[bundles]
    return by_row


def stratified_order(outcomes: Ints, seed: int) -> Ints:
    """The rows shuffled so that every leading part has the classes in proportion, and each at least once."""
    shuffled = np.random.default_rng(seed).permutation(len(outcomes))
    is_by_class = shuffled[np.argsort(outcomes[shuffled], kind="stable")]
    places = np.concatenate([np.arange(count) / max(count, 1) for count in np.bincount(outcomes)])
    return is_by_class[np.argsort(places, kind="stable")]
