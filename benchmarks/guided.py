"""The accuracy and calibration of the papers' methods, on each two-class cohort of under 5,000 rows.

It reads the CSV files in the folder's cohorts/ or, if it has none, in the folder itself. Each has a column
`outcome`.
"""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bedside import read_cohort
from bedside.data import Cohort
from bedside.methods import fit, parse_method
from bedside.methods.prepare.sampling import held_out_splits
from benchmarks.harness import Row, main
from tests.unlimited import score

MAX_ROWS = 5000
# In a smaller cohort, chance alone moves observed over expected by several percent.
MIN_ROWS_FOR_CALIBRATION = 1000
# The highest log loss over `ensemble`'s that meets the target.
TARGETS = {
    "blanket": 1.07,
    "blanket:estimate=paper": None,
    "path": 1.04,
    "rules": 1.07,
    "path:criterion=bayes": None,
    "rules:search=greedy": None,
}


def measure(data: Path) -> Iterator[Row]:
    ratios: dict[str, list[float]] = {spec: [] for spec in TARGETS}
    calibrations: dict[str, list[float]] = {spec: [] for spec in TARGETS}
    for path in sorted(data.glob("cohorts/*.csv")) or sorted(data.glob("*.csv")):
        with warnings.catch_warnings(action="ignore"):
            cohort = read_cohort(path, "outcome")
        if len(cohort.class_counts) != 2 or len(cohort) >= MAX_ROWS:
            continue
        default, _ = _cross_validated("ensemble", cohort)
        for spec in TARGETS:
            loss, calibration = _cross_validated(spec, cohort)
            ratios[spec].append(loss / default)
            if len(cohort) > MIN_ROWS_FOR_CALIBRATION:
                calibrations[spec].append(calibration)
        each = ", ".join(f"`{spec}` {own[-1]:.2f}×" for spec, own in ratios.items())
        yield Row(f"{path.stem}: log loss of `ensemble`", default, each, unit="nats")
    for spec, must in TARGETS.items():
        own = ratios[spec]
        mean = float(np.exp(np.log(own).mean()))
        spread = f"geometric mean {mean:.3f}, median {np.median(own):.3f}, worst {max(own):.2f}"
        yield Row(f"`{spec}`: log loss over `ensemble`'s, {len(own)} cohorts", mean, spread, 1, must, "×")
        if found := calibrations[spec]:
            spread = f"{min(found):.2f} to {max(found):.2f} in {len(found)} cohorts"
            yield Row(f"`{spec}`: observed over expected", float(np.mean(found)), spread, unit="×")


def _cross_validated(spec: str, cohort: Cohort) -> tuple[float, float]:
    """The log loss over five folds, and observed over expected for the rarer class."""
    folds = [*held_out_splits(cohort, len(cohort))]
    outcomes = np.concatenate([tested.outcomes for _, tested in folds])
    probabilities = np.vstack(
        [score(fit(parse_method(spec), training), tested.values) for training, tested in folds]
    )
    rarer = cohort.class_counts.argmin()
    loss = -np.log(probabilities[np.arange(len(outcomes)), outcomes]).mean()
    return float(loss), float((outcomes == rarer).mean() / probabilities[:, rarer].mean())


if __name__ == "__main__":
    main(measure)
