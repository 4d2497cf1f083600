"""What a cohort has seen of each variable. No model is asked about anything beyond it."""

import numpy as np

from bedside.arrays import Flags, Floats


class Support:
    def __init__(self, values: Floats, level_counts: list[int]) -> None:
        self.lowest: Floats = np.fmin.reduce(values, axis=0, initial=np.inf)
        self.highest: Floats = np.fmax.reduce(values, axis=0, initial=-np.inf)
        self._is_number = np.array(level_counts) == 0
        # Only a fold can lack a level, or a whole variable, that its schema has.
        self._never_known = np.flatnonzero(self.lowest > self.highest)
        self._unseen_levels: dict[int, Floats] = {}
        for column in np.flatnonzero(~self._is_number).tolist():
            cells = values[:, column]
            counts = np.bincount(cells[~np.isnan(cells)].astype(np.int64), minlength=level_counts[column])
            if not counts.all():
                self._unseen_levels[column] = np.flatnonzero(counts == 0).astype(np.float64)

    def is_extreme(self, patients: Floats) -> Flags:
        extreme: Flags = ((patients < self.lowest) | (patients > self.highest)) & self._is_number
        return extreme

    def confine(self, patients: Floats) -> Floats:
        """Move a number to the range's edge, and forget a level that no past patient had."""
        confined = np.minimum(np.maximum(patients, self.lowest, order="C"), self.highest)
        if len(self._never_known):
            confined[:, self._never_known] = np.nan
        for column, levels in self._unseen_levels.items():
            confined[np.isin(patients[:, column], levels), column] = np.nan
        return confined
