"""Made-up cohorts of any size, shaped like a hospital's export.

python -m benchmarks.synthetic FILE ROWS VARIABLES
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

OUTCOME = "outcome"
_LEVELS = pl.Series(["none", "mild", "moderate", "severe"])
_SIGNALS = 12


def cohort_frame(rows: int, variables: int, seed: int = 0, omic: bool = False) -> pl.DataFrame:
    """Columns x0, x1, ... and a yes/no outcome that depends on the first twelve.

    Of every ten variables, two are words, one is 0 or 1, two are whole numbers and five have decimals.
    A third of them are blank in a tenth of the rows. An omic table has only decimals, and no blanks.
    """
    random = np.random.default_rng(seed)
    risk = random.logistic(size=rows) - 1
    columns = []
    for k in range(variables):
        latent = random.normal(size=rows)
        if k < _SIGNALS:
            risk += (latent if k % 2 else np.abs(latent) - 0.8) * 1.5 / (1 + k / 3)
        cells = (
            pl.Series(f"x{k}", (8 + latent).round(2)) if omic else _clinical(latent, k % 10).alias(f"x{k}")
        )
        if k % 3 == 2 and not omic:
            cells = cells.scatter(np.flatnonzero(random.random(rows) < 0.1), None)
        columns.append(cells)
    return pl.DataFrame([*columns, pl.Series(OUTCOME, ["no", "yes"]).gather((risk > 0).astype(np.int64))])


def _clinical(latent: np.ndarray, style: int) -> pl.Series:
    if style in (3, 8):
        return _LEVELS.gather(np.searchsorted([-0.3, 0.5, 1.2], latent))
    if style == 5:
        return pl.Series((latent > 0.5).astype(np.int64))
    if style in (0, 6):
        return pl.Series((100 + 15 * latent).round().astype(np.int64))
    return pl.Series(np.exp(1 + latent / 2).round(1 + style % 2))


def write_cohort(path: Path, rows: int, variables: int, seed: int = 0, omic: bool = False) -> Path:
    """Another seed gives new patients from the same population."""
    cohort_frame(rows, variables, seed, omic).write_csv(path)
    return path


if __name__ == "__main__":
    file, rows, variables = sys.argv[1:]
    write_cohort(Path(file), int(rows), int(variables), omic=int(variables) > int(rows))
