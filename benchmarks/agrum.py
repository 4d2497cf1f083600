"""pyAgrum's times, on the discrete rows that the blanket method searches."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bedside.data.cohort import Cohort
from bedside.methods.blanket.method import MarkovBlanket, complete_states
from benchmarks.harness import peer


class AgrumSeconds(NamedTuple):
    # K2 hill climbing, with the file already read.
    fit: float
    # For one complete patient, on a fixed network.
    posterior: float


def agrum_seconds(cohort: Cohort) -> AgrumSeconds:
    bins = MarkovBlanket(estimate="paper").bins(cohort)
    rows = np.column_stack([cohort.outcomes, complete_states(cohort, bins, seed=0)])
    header = ",".join(f"n{node}" for node in range(rows.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "training.csv"), Path(folder, "patients.csv")
        for path, some in zip(paths, (rows, rows[:300]), strict=True):
            np.savetxt(path, some, fmt="s%d", delimiter=",", header=header, comments="")
        return AgrumSeconds(**peer("agrum", *paths))
