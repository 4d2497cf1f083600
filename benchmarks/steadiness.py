"""How far risks move when the same rows are shuffled, and when one in a hundred is left out."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bedside import read_cohort
from bedside.data.cohort import Cohort
from bedside.methods import fit
from bedside.methods.catalogue import DEFAULT_METHOD
from benchmarks.harness import Row, main

DRAWS = 3
MAX_PATIENTS = 1000
# In a smaller cohort, one row in a hundred is only a few.
MIN_ROWS = 700


def measure(data: Path) -> Iterator[Row]:
    for path in sorted((data / "cohorts").glob("*.csv")):
        cohort = read_cohort(path, "outcome")
        if len(cohort) >= MIN_ROWS:
            shuffled, thinned = changes(cohort)
            yield Row(f"{path.stem}: shuffled, the largest change", shuffled, unit="points")
            yield Row(f"{path.stem}: 1% left out, the 95th centile", thinned, unit="points")


def changes(cohort: Cohort) -> tuple[float, float]:
    """In points: the largest change on shuffling, and the mean 95th centile of that on leaving rows out."""
    patients = np.ascontiguousarray(cohort.values[:: -(-len(cohort) // MAX_PATIENTS)])
    orders = [np.random.default_rng(seed).permutation(len(cohort)) for seed in range(DRAWS)]
    fitted_on = [np.arange(len(cohort)), orders[0], *(order[len(cohort) // 100 :] for order in orders)]
    risks = np.array([fit(DEFAULT_METHOD, cohort.take(rows)).probabilities(patients) for rows in fitted_on])
    shuffled, *thinned = 100 * np.abs(risks[1:] - risks[0])[..., cohort.schema.outcome.event_index]
    return float(shuffled.max()), float(np.quantile(thinned, 0.95, axis=1).mean())


if __name__ == "__main__":
    main(measure)
