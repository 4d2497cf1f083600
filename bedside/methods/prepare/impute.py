"""Iterative nearest-neighbour imputation of the training rows (Caruana 2001)."""

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.kernels.donors import copy_from_nearest

# Values can swap back and forth for ever, and few move after the first passes.
MAX_PASSES = 5
# Every row is a donor while a pass compares no more pairs than this: up to 1,024 rows.
_MAX_PAIRS = 2**20
_MIN_DONORS = 192
_MIN_DONORS_PER_COLUMN = 48


def impute(values: Floats, is_number: Flags, seed: int = 0, passes: int = MAX_PASSES) -> Floats:
    """A copy of (rows, columns) with every blank filled. Each column must have a value somewhere.

    Blanks start at their column's mean or mode. Each pass then copies from the nearest row in which the
    column was observed, by Euclidean distance on standardised columns. The outcome is never used.
    """
    filled = np.array(values, order="C")
    gaps = np.isnan(filled)
    if not gaps.any():
        return filled
    scales = np.empty(len(is_number))
    both_blank = np.empty(len(is_number))
    for column, cells in enumerate(filled.T):
        describe = _describe_number if is_number[column] else _describe_category
        start, scale, difference = describe(cells[~gaps[:, column]])
        cells[gaps[:, column]] = start
        scales[column] = scale
        both_blank[column] = difference**2
    donors = _choose_donors(gaps, seed)
    donor_gaps = gaps[donors].T.copy()
    for _ in range(passes):
        changed = copy_from_nearest(filled, gaps, filled[donors].T.copy(), donor_gaps, scales, both_blank)
        if not changed and not both_blank.any():
            break
        both_blank[:] = 0
    return filled


def _describe_number(known: Floats) -> tuple[float, float, float]:
    """The mean, 1 / the standard deviation, and Gini's mean difference in standard deviations."""
    count = len(known)
    if known.min() == known.max():
        return known[0], 1.0, 0.0
    # Squaring very large or very small values as they are would overflow or vanish.
    size = float(np.abs(known).max())
    scale = 1 / size / float((known / size).std())
    # In order, the value at rank i is the larger of i pairs and the smaller of count − 1 − i.
    differences = np.sort(known) @ np.arange(1.0 - count, count, 2)
    return float(known.mean()), scale, scale * float(differences) / (count * (count - 1) / 2)


def _describe_category(known: Floats) -> tuple[float, float, float]:
    """The mode, no scale, and the share of pairs that differ."""
    counts = np.bincount(known.astype(np.int64))
    pairs = len(known) * (len(known) - 1)
    return float(counts.argmax()), 0.0, float(counts @ (len(known) - counts)) / max(pairs, 1)


def _choose_donors(gaps: Flags, seed: int) -> Ints:
    """The rows that may donate values: a random sample, topped up for columns that are seldom known.

    Its size is bounded, so that time is linear in the rows.
    """
    order = np.random.default_rng(seed).permutation(len(gaps))
    chosen = [order[: max(_MIN_DONORS, _MAX_PAIRS // len(gaps))]]
    chosen += [order[~blank[order]][:_MIN_DONORS_PER_COLUMN] for blank in gaps.T]
    return np.unique(np.concatenate(chosen))
