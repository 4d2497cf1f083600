"""The basis functions, or terms, that stand for each variable in the regression."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from bedside.data import Arrays, Cohort, Flags, Floats, Ints
from bedside.kernels.additive import expand
from bedside.methods.directions import sign_of
from bedside.methods.prepare.grid import Grid, state_counts

MAX_COSINES = 5
# Fitting is cubic in the terms. A wide cohort gets fewer cosines, and the rarest of many levels get no term.
MAX_NUMBER_TERMS = 520
MAX_LEVEL_TERMS = 800
# An ordered category has a ramp between each two levels, unless that would be more than this many.
_MAX_LEVEL_RAMPS = 12
# A ramp rises by as much as a contrast of two levels does.
_RAMP_HEIGHT = 2.0
# Offsets, in standard deviations, for the logarithm that makes a number least skewed.
_LOG_OFFSETS = np.array([10, 3, 1, 0.3, 0.1, 0.03])


class Kind(IntEnum):
    """The terms of one kind share a prior variance."""

    LINE = 0
    LOGARITHM = 1
    COSINE = 2
    LEVEL = 3
    PAIR = 4
    RAMP = 5


# A (states, terms) table, and each term's kind.
_Table: TypeAlias = tuple[Floats, list[Kind]]


@dataclass(frozen=True, eq=False)
class Terms:
    """A table of each term at its feature's states, interpolated linearly. Every term has a mean of zero."""

    # Feature f has the terms from starts[f] up to starts[f + 1].
    starts: Ints
    kinds: Ints
    # Feature f's (states, terms) table, flattened, begins at table[offsets[f]].
    table: Floats
    offsets: Ints
    # The sign that each term's coefficient must have for the event, or 0. A term that has one never falls.
    signs: Floats

    @classmethod
    def of(cls, grid: Grid, cohort: Cohort) -> "Terms":
        bins = grid.bins
        counts = [*map(state_counts, grid.positions(cohort.values).T, bins.arities)]
        cosine_count = int(np.clip(MAX_NUMBER_TERMS // max(1, bins.is_number.sum()) - 2, 1, MAX_COSINES))
        levels = np.concatenate([[], *(counts[feature] for feature in np.flatnonzero(~bins.is_number))])
        too_rare = np.sort(levels)[-MAX_LEVEL_TERMS - 1] if len(levels) > MAX_LEVEL_TERMS else 0
        tables = []
        kinds = []
        signs = []
        for feature, own in enumerate(counts):
            variable = cohort.schema.variables[bins.columns[feature]]
            sign = sign_of(variable)
            if bins.is_number[feature]:
                points = grid.knots_of(feature)
                table, own_kinds = _scale_terms(
                    points, own, _rising_curves if sign else _curves, cosine_count
                )
            elif sign or len(variable.order) > 2:
                points = np.arange(len(variable.levels), dtype=np.float64)
                table, own_kinds = _scale_terms(points, own, _ordered_level_curves, _MAX_LEVEL_RAMPS)
            else:
                table = _level_terms(own, too_rare)
                own_kinds = [Kind.LEVEL] * table.shape[1]
            tables.append(table - own @ table / own.sum())
            kinds += own_kinds
            # A blank that is a finding has no place in the order.
            signs += [0.0 if kind == Kind.LEVEL else sign for kind in own_kinds]
        return cls(
            np.cumsum([0, *(table.shape[1] for table in tables)]),
            np.array(kinds, np.int64),
            np.concatenate([[], *(table.ravel() for table in tables)]),
            np.cumsum([0, *(table.size for table in tables)]),
            np.array(signs),
        )

    @classmethod
    def restore(cls, arrays: Arrays) -> "Terms":
        # A model from before 0.3.0 has no directions.
        return cls(**{"signs": np.zeros(len(arrays["kinds"])), **arrays})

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


def _scale_terms(
    points: Floats, counts: Floats, make_curves: Callable[[Floats, Floats, int], _Table], detail: int
) -> _Table:
    """The terms of a feature whose states lie on a scale: a number's knots, or ordered levels."""
    curves = np.empty((len(points), 0))
    kinds: list[Kind] = []
    on_scale = counts[: len(points)]
    if np.count_nonzero(on_scale) > 1:
        curves, kinds = make_curves(points, on_scale / on_scale.sum(), detail)
    if len(counts) == len(points):
        return curves, kinds
    # A blank that is a finding is one more state, with a term of its own.
    table = np.pad(curves, (0, 1))
    table[-1, -1] = 2
    return table, [*kinds, Kind.LEVEL]


def _curves(knots: Floats, shares: Floats, cosine_count: int) -> _Table:
    """A line, the least skewed logarithm, and cos(π k rank) / k^1.5 for k = 1, 2..."""
    line, logarithm = _line_and_logarithm(knots, shares)
    ranks = np.cumsum(shares) - shares / 2
    frequencies = np.arange(1, min(cosine_count, len(knots) - 1) + 1)
    cosines = np.cos(np.pi * ranks[:, None] * frequencies) * frequencies**-1.5
    curves = np.column_stack([line / 2, logarithm / 2, cosines - shares @ cosines]) * np.sqrt(2)
    return curves, [Kind.LINE, Kind.LOGARITHM] + [Kind.COSINE] * len(frequencies)


def _rising_curves(knots: Floats, shares: Floats, cosine_count: int) -> _Table:
    """The same line and logarithm, both rising, with ramps in place of the cosines."""
    line, logarithm = _line_and_logarithm(knots, shares)
    logarithm *= np.sign(logarithm[-1] - logarithm[0])
    ramps = _ramps(knots, shares, cosine_count + 1)
    curves = np.column_stack([line / np.sqrt(2), logarithm / np.sqrt(2), ramps])
    return curves, [Kind.LINE, Kind.LOGARITHM] + [Kind.RAMP] * ramps.shape[1]


def _ordered_level_curves(levels: Floats, shares: Floats, max_ramps: int) -> _Table:
    """A line through the levels, and a step between neighbours.

    A ridge on the steps smooths the levels' effects along their order (Gertheiss and Tutz 2009).
    """
    ramps = _ramps(levels, shares, max_ramps)
    curves = np.column_stack([_standardised(levels, shares) / np.sqrt(2), ramps])
    return curves, [Kind.LINE] + [Kind.RAMP] * ramps.shape[1]


def _line_and_logarithm(knots: Floats, shares: Floats) -> tuple[Floats, Floats]:
    """The standardised values at the knots, and their least skewed logarithm, which falls for a left tail."""
    line = _standardised(knots / np.abs(knots).max(), shares)
    tail = line if shares @ line**3 >= 0 else -line
    logarithms = _standardised(np.log((tail - tail.min())[:, None] + _LOG_OFFSETS), shares)
    return line, logarithms[:, np.abs(shares @ logarithms**3).argmin()]


def _ramps(points: Floats, shares: Floats, max_ramps: int) -> Floats:
    """(points, ramps): each rises in a straight line over one stretch of the scale, and is level elsewhere.

    The stretches end at quantiles that crowd toward the tails, where values are few but informative.
    """
    ends = points[shares > 0]
    if len(ends) > max_ramps + 1:
        quantiles = np.sin(np.pi / 2 * np.arange(1, max_ramps) / max_ramps) ** 2
        ends = np.unique([ends[0], *points[np.cumsum(shares).searchsorted(quantiles)], ends[-1]])
    ramps: Floats = np.column_stack(
        [np.interp(points, stretch, (0, _RAMP_HEIGHT)) for stretch in pairwise(ends)]
    )
    return ramps - shares @ ramps


def _standardised(curves: Floats, shares: Floats) -> Floats:
    centred = curves - shares @ curves
    scaled: Floats = centred / np.sqrt(shares @ centred**2)
    return scaled
