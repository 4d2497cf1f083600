"""What the values of a follow-up time look like, whatever its column is called."""

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.tables.columns.column import Column

_SAMPLE = 2000
_MIN_VALUES = 20
_MIN_ROWS = 15
# Of 54 public cohorts' follow-up times, 35 pass this; of their 260 other numbers, none does. But a thyroid
# hormone passes it for hypothyroidism, so alone it proves nothing.
_SHORTER_SHARE = 0.75


class EventSides:
    """Compares a column's values in the patients who had the event with those in the others."""

    def __init__(self, is_event: Flags) -> None:
        self._rows = [_spread(np.flatnonzero(side)) for side in (is_event, ~is_event)]

    def ends_at_event(self, column: Column) -> bool:
        """It runs from about zero, and is mostly shorter where the event cut it off."""
        if not column.range or not 0 <= column.range[0] < 0.1 * column.range[1]:
            return False
        events, others = self._sides(column)
        if min(len(events), len(others)) < _MIN_ROWS or column.range[0] >= 0.1 * np.median(others):
            return False
        shorter = (events.searchsorted(others, "left") + events.searchsorted(others, "right")).mean() / 2
        return bool(
            shorter >= _SHORTER_SHARE * len(events) and len(np.union1d(events, others)) >= _MIN_VALUES
        )

    def runs_to_the_end(self, column: Column) -> bool:
        """Those with no event were all followed for the study's whole length."""
        others = self._sides(column)[1]
        return bool(column.range and (others == column.range[1]).mean() >= 0.95)

    def _sides(self, column: Column) -> list[Floats]:
        return [np.sort(cells[~np.isnan(cells)]) for cells in (column.values[rows] for rows in self._rows)]


def _spread(rows: Ints) -> Ints:
    return rows[:: 1 + len(rows) // _SAMPLE]


def echoes(column: Column, time: Column) -> bool:
    """It is that time in another unit, or the time to another event, which equals it where there was none."""
    step = 1 + len(time.values) // _SAMPLE
    own = column.values[::step]
    times = time.values[::step]
    known = ~np.isnan(own + times)
    own = own[known]
    times = times[known]
    same = own[own == times]
    if 4 * len(same) >= len(own) and len(np.unique(same)) >= _MIN_VALUES // 2:
        return True
    order = np.lexsort((own, times))
    steps = np.diff(own[order])[np.diff(times[order]) > 0]
    return bool((steps > 0).sum() >= _MIN_VALUES // 2 + 50 * (steps < 0).sum())
