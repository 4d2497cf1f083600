"""Which rows are held out together."""

import warnings

import numpy as np

from models.arrays import Ints

# Balancing takes a step for each group, so past this many they are first bundled at random.
_MOST_BUNDLES = 2_000


def stratified_folds(outcomes: Ints, count: int, seed: int) -> Ints:
    """Each row's fold, exactly as scikit-learn deals them, so that anyone can repeat an evaluation."""
    from sklearn.model_selection import StratifiedKFold

    # The evaluation's own notes say this in the user's terms.
    warnings.filterwarnings("ignore", "The least populated class in y", UserWarning)
    folds = np.empty(len(outcomes), dtype=np.int64)
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    for fold, (_, rows) in enumerate(splitter.split(outcomes, outcomes)):
        folds[rows] = fold
    return folds


def grouped_folds(outcomes: Ints, groups: Ints, count: int, seed: int) -> Ints:
    """Keep each group whole and each class as even as that allows. Groups are numbered from 0, with no holes.

    scikit-learn's StratifiedGroupKFold has the same aim, but takes minutes when each patient is a group.
    """
    bundles = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _MOST_BUNDLES
    shares = np.zeros((bundles.max() + 1, outcomes.max() + 1))
    np.add.at(shares, (bundles, outcomes), 1)
    shares /= np.maximum(shares.sum(axis=0), 1)
    held = np.zeros((count, shares.shape[1]))
    folds = np.empty(len(shares), dtype=np.int64)
    for step, bundle in enumerate(np.argsort(-shares.sum(axis=1), kind="stable")):
        # Largest first: one to each fold, then each to the fold that has least of its classes.
        folds[bundle] = step if step < count else np.argmin(held @ shares[bundle])
        held[folds[bundle]] += shares[bundle]
    by_row: Ints = folds[bundles]
    return by_row


def stratified_order(outcomes: Ints, seed: int) -> Ints:
    """The rows shuffled so that every leading part has the classes in proportion, and each at least once."""
    shuffled = np.random.default_rng(seed).permutation(len(outcomes))
    by_class = shuffled[np.argsort(outcomes[shuffled], kind="stable")]
    places = np.concatenate([np.arange(count) / max(count, 1) for count in np.bincount(outcomes)])
    return by_class[np.argsort(places, kind="stable")]
