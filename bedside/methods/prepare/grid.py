"""Knots at the quantiles of each number, for methods that interpolate linearly between bins."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, Schema
from bedside.kernels.binning import locate
from bedside.methods.prepare.bins import Bins, shortest_between

# The outer knots leave out this share of the values at each end, so that outliers bend nothing.
TAIL = 0.005


@dataclass(frozen=True, eq=False)
class Grid:
    """Bins with a knot inside each. A value's position is its state at a knot, and fractional between two."""

    bins: Bins
    # One more for each feature than it has cuts. A category's is a placeholder.
    knots: Floats

    @classmethod
    def of(cls, cohort: Cohort, columns: Ints, max_knots: int, crowding: float = 0.0) -> "Grid":
        """A grid with up to `max_knots` knots at each number's quantiles. A constant column is left out.

        `crowding`, from 0 to 1, moves the knots toward both tails, where values are few but informative. At
        1, the quantile levels are spaced as Chebyshev nodes.
        """
        even = np.linspace(0, 1, max_knots)
        tail = TAIL * (1 - crowding)
        levels = tail + (1 - 2 * tail) * (even + crowding * (np.sin(np.pi / 2 * even) ** 2 - even))
        knots = {}
        for column in sorted(columns.tolist()):
            variable = cohort.schema.variables[column]
            cells = cohort.values[:, column]
            known = np.sort(cells[~np.isnan(cells)])
            has_blank_state = variable.blank_is_finding and len(known) < len(cells)
            if len(known) and (has_blank_state or known[0] < known[-1]):
                knots[column] = _knots(known, levels) if variable.kind == "number" else [0.0]
        cuts = {
            column: np.array([shortest_between(*pair) for pair in pairwise(own)])
            for column, own in knots.items()
        }
        return cls(Bins.of(cohort.schema, cuts), np.concatenate([np.empty(0), *knots.values()]))

    @classmethod
    def restore(cls, schema: Schema, arrays: Arrays) -> "Grid":
        return cls(Bins.restore(schema, arrays), arrays["knots"])

    def arrays(self) -> Arrays:
        return {**self.bins.arrays(), "knots": self.knots}

    def knots_of(self, feature: int) -> Floats:
        return self.knots[self.bins.starts[feature] + feature : self.bins.starts[feature + 1] + feature + 1]

    def knots_in(self, column: int) -> Floats:
        """The knots of one of the cohort's columns, or none if the grid leaves it out."""
        feature = int(np.searchsorted(self.bins.columns, column))
        return self.knots_of(feature) if column in self.bins.columns[feature : feature + 1] else np.empty(0)

    def positions(self, values: Floats) -> Floats:
        """Each value's position: (rows, variables) to (rows, features), with NaN for what is unknown."""
        bins = self.bins
        return locate(
            values.take(bins.columns, axis=1), bins.is_number, self.knots, bins.starts, bins.blank_states
        )


def state_counts(positions: Floats, states: int) -> Floats:
    """The number of rows in each state of a feature. A row between two knots is shared between them."""
    fractions, whole = np.modf(positions[~np.isnan(positions)])
    below = whole.astype(np.int64)
    counts = np.bincount(below, 1 - fractions, states + 1) + np.bincount(below + 1, fractions, states + 1)
    return counts[:-1].astype(np.float64)


def _knots(ascending: Floats, levels: Floats) -> list[float]:
    """The distinct values at these quantile levels, or all of those in their range if there are no more."""
    places = np.rint(levels * (len(ascending) - 1)).astype(np.int64)
    knots = np.unique(ascending[places[0] : places[-1] + 1])
    if len(knots) > len(levels):
        knots = np.unique(ascending[places])
    if len(knots) == 1:
        knots = np.unique(ascending[[0, -1]])
    return [*knots.tolist()]
