"""The few statistics by which values are judged."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats, Ints


class Ranking(NamedTuple):
    auc: float
    # Its distance from a half, in standard errors under chance.
    z: float


def ranking(cells: Floats, is_case: Flags) -> Ranking:
    """The chance that a case has a higher value than another row, by Mann and Whitney's U."""
    known = ~np.isnan(cells)
    cases = np.sort(cells[known & is_case])
    controls = np.sort(cells[known & ~is_case])
    if not len(cases) or not len(controls):
        return Ranking(0.5, 0)
    below = (controls.searchsorted(cases) + controls.searchsorted(cases, side="right")) / 2
    auc = float(below.mean()) / len(controls)
    error = sqrt((len(cases) + len(controls) + 1) / (12 * len(cases) * len(controls)))
    return Ranking(auc, (auc - 0.5) / error)


def beyond_chance(tries: int) -> float:
    """The z that the best of so many tries seldom reaches by chance."""
    return sqrt(2 * log(max(tries, 1)) + 6)


def surprise(hits: int, rows: int, other_hits: int, other_rows: int) -> float:
    """The log likelihood ratio for two rates against one. It stays fair where few hits are expected."""
    rate = (hits + other_hits) / (rows + other_rows)
    seen = hits, rows - hits, other_hits, other_rows - other_hits
    expected = rows * rate, rows * (1 - rate), other_rows * rate, other_rows * (1 - rate)
    return sum(count * log(count / mean) for count, mean in zip(seen, expected, strict=True) if count)


def standardised(values: Floats) -> Floats:
    """The columns centred and of unit length, so that products are correlations. A blank is the mean."""
    known = ~np.isnan(values)
    filled = np.where(known, values, 0)
    centred = np.where(known, filled - filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1), 0)
    scaled: Floats = centred / np.maximum(np.sqrt((centred**2).sum(axis=0)), 1e-100)
    return scaled


def ranks(cells: Floats) -> Floats:
    """Each value's midrank. A blank stays blank."""
    ordered = np.sort(cells)
    middle = (ordered.searchsorted(cells) + ordered.searchsorted(cells, side="right")) / 2
    return np.where(np.isnan(cells), np.nan, middle)


def sample_rows(rows: int, most: int) -> Ints:
    """Up to so many rows, in order. They are random, since a stride could fall in step with visits."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def sample_of_each(is_case: Flags, most: int) -> Ints:
    """Up to so many cases and as many other rows, so that a rare event is not lost from the sample."""
    sides = np.flatnonzero(is_case), np.flatnonzero(~is_case)
    return np.sort(np.concatenate([rows[sample_rows(len(rows), most)] for rows in sides]))
