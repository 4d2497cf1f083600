"""Cohort files split into past patients and new ones."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

OUTCOME = "outcome"


def split(file: Path, new: int) -> tuple[bytes, list[dict[str, Any]]]:
    """A CSV of most of the rows, and up to `new` others (a fifth at most) as records."""
    rows = pl.read_csv(file, infer_schema_length=None).sample(fraction=1, shuffle=True, seed=0)
    new = min(new, len(rows) // 5)
    return rows.slice(new).write_csv().encode(), rows.head(new).drop(OUTCOME).to_dicts()


def with_gaps(patients: list[dict[str, Any]], count: int) -> list[dict[str, Any]]:
    """That many patients, each lacking a different set of up to half the variables."""
    random = np.random.default_rng(0)
    thinned = []
    for number in range(count):
        patient = patients[number % len(patients)]
        known = random.random(len(patient)) >= random.random() / 2
        thinned.append(
            {name: value for (name, value), keep in zip(patient.items(), known, strict=True) if keep}
        )
    return thinned
