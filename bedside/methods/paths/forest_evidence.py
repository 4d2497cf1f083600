"""A few short paths that a clinician can read, where a forest's own are too many and too long."""

import numpy as np

from bedside.arrays import UNKNOWN, Floats
from bedside.cohort import Cohort
from bedside.kernels.forest_evidence import grow_short_path
from bedside.methods.paths.forest_index import cumulative_index
from bedside.prepare.bins import Bins
from bedside.results import Path, Withheld

PATHS = 3


class ShortPaths:
    """Each path begins with another variable, and is counted in the whole cohort."""

    def __init__(self, cohort: Cohort, bins: Bins) -> None:
        self._bins, self._classes = bins, cohort.schema.outcome.classes
        index = cumulative_index(bins, cohort)
        ordered = np.where(bins.is_number, np.diff(bins.starts) + 1, 0)
        fewest = int(np.clip(len(cohort) // 20, 5, 20))
        self._search = (
            ordered,
            index.tests,
            index.starts,
            index.known,
            index.bounds,
            cohort.class_counts,
            fewest,
        )

    def __call__(self, patient: Floats) -> list[Path | Withheld]:
        states = self._bins.states(patient[None])[0]
        paths: list[Path | Withheld] = []
        for _ in range(PATHS):
            conditions, counts = grow_short_path(states, *self._search)
            if not len(conditions):
                break
            states[conditions[0, 0]] = UNKNOWN
            rates = (counts + 1 / len(counts)) / (counts.sum() + 1)
            paths.append(
                {
                    "conditions": [
                        self._bins.condition(feature, range(lowest, highest + 1))
                        for feature, lowest, highest in conditions.tolist()
                    ],
                    "counts": dict(zip(self._classes, counts.tolist(), strict=True)),
                    "probabilities": dict(zip(self._classes, rates.tolist(), strict=True)),
                }
            )
        return paths
