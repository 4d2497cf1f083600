"""The basis functions, or terms, that stand for each variable in the regression."""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property

import numpy as np

from bedside.data import Arrays, Cohort, Flags, Floats, Ints
from bedside.kernels.additive import expand
from bedside.methods.prepare.grid import Grid, state_counts

MAX_COSINES = 5
# Fitting is cubic in the terms. A wide cohort gets fewer cosines, and the rarest of many levels get no term.
MAX_NUMBER_TERMS = 520
MAX_LEVEL_TERMS = 800
# Offsets, in standard deviations, for the logarithm that makes a number least skewed.
_LOG_OFFSETS = np.array([10, 3, 1, 0.3, 0.1, 0.03])


class Kind(IntEnum):
    """The terms of one kind share a prior variance."""

    LINE = 0
    LOGARITHM = 1
    COSINE = 2
    LEVEL = 3
    PAIR = 4


@dataclass(frozen=True, eq=False)
class Terms:
    """A table of each term at its feature's states, interpolated linearly. Every term has a mean of zero."""

    # Feature f has the terms from starts[f] up to starts[f + 1].
    starts: Ints
    kinds: Ints
    # Feature f's (states, terms) table, flattened, begins at table[offsets[f]].
    table: Floats
    offsets: Ints

    @classmethod
    def of(cls, grid: Grid, cohort: Cohort) -> "Terms":
        bins = grid.bins
        counts = [*map(state_counts, grid.positions(cohort.values).T, bins.arities)]
        cosine_count = int(np.clip(MAX_NUMBER_TERMS // max(1, bins.is_number.sum()) - 2, 1, MAX_COSINES))
        levels = np.concatenate([[], *(counts[feature] for feature in np.flatnonzero(~bins.is_number))])
        too_rare = np.sort(levels)[-MAX_LEVEL_TERMS - 1] if len(levels) > MAX_LEVEL_TERMS else 0
        tables = []
        kinds = []
        for feature, own in enumerate(counts):
            if bins.is_number[feature]:
                table, own_kinds = _number_terms(grid.knots_of(feature), own, cosine_count)
            else:
                table = _level_terms(own, too_rare)
                own_kinds = [Kind.LEVEL] * table.shape[1]
            tables.append(table - own @ table / own.sum())
            kinds += own_kinds
        return cls(
            np.cumsum([0, *(table.shape[1] for table in tables)]),
            np.array(kinds, np.int64),
            np.concatenate([[], *(table.ravel() for table in tables)]),
            np.cumsum([0, *(table.size for table in tables)]),
        )

    def arrays(self) -> Arrays:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(self.kinds)

    @cached_property
    def features(self) -> Ints:
        """The feature of each term."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @property
    def is_high_frequency(self) -> Flags:
        """Whether each term is a third or later cosine. A smooth curve hardly needs those; a step does."""
        is_cosine: Flags = self.kinds == Kind.COSINE
        return is_cosine & (np.arange(len(self)) - self.starts[self.features] >= 4)

    def at(self, positions: Floats) -> Floats:
        """(rows, features) to (rows, terms). An unknown feature's terms are zero."""
        return expand(positions, self.starts, self.table, self.offsets)


def _level_terms(counts: Floats, too_rare: float) -> Floats:
    """(levels, terms): one ±1 contrast for two levels, or an indicator for each that is not too rare."""
    if len(counts) == 2:
        return np.array([[-1.0], [1.0]])
    indicators: Floats = (np.arange(len(counts))[:, None] == np.flatnonzero(counts > too_rare)) * np.sqrt(2)
    return indicators


def _number_terms(knots: Floats, counts: Floats, cosine_count: int) -> tuple[Floats, list[Kind]]:
    """A number's (states, terms) table, and each term's kind."""
    curves = np.empty((1, 0))
    kinds = []
    if len(knots) > 1:
        curves = _curves(knots, counts[: len(knots)] / counts[: len(knots)].sum(), cosine_count)
        kinds = [Kind.LINE, Kind.LOGARITHM] + [Kind.COSINE] * (curves.shape[1] - 2)
    if len(counts) == len(knots):
        return curves, kinds
    # A blank that is a finding is one more state, with a term of its own.
    table = np.pad(curves, (0, 1))
    table[-1, -1] = 2
    return table, [*kinds, Kind.LEVEL]


def _curves(knots: Floats, shares: Floats, cosine_count: int) -> Floats:
    """(knots, terms): a line, the least skewed logarithm, and cos(π k rank) / k^1.5 for k = 1, 2..."""
    line = _standardised(knots / np.abs(knots).max(), shares)
    tail = line if shares @ line**3 >= 0 else -line
    logarithms = _standardised(np.log((tail - tail.min())[:, None] + _LOG_OFFSETS), shares)
    logarithm = logarithms[:, np.abs(shares @ logarithms**3).argmin()]
    ranks = np.cumsum(shares) - shares / 2
    frequencies = np.arange(1, min(cosine_count, len(knots) - 1) + 1)
    cosines = np.cos(np.pi * ranks[:, None] * frequencies) * frequencies**-1.5
    curves: Floats = np.column_stack([line / 2, logarithm / 2, cosines - shares @ cosines]) * np.sqrt(2)
    return curves


def _standardised(curves: Floats, shares: Floats) -> Floats:
    centred = curves - shares @ curves
    scaled: Floats = centred / np.sqrt(shares @ centred**2)
    return scaled
