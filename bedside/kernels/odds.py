"""Log weights to probabilities. NumPy is slow at this for one patient, and when the classes are few."""

import numpy as np

from bedside.arrays import Floats
from bedside.kernels.compile import kernel


@kernel
def normalise(scores: Floats, widest: float) -> None:
    """Overwrite (rows, classes) scores. None counts as more than `widest` under its row's highest."""
    for row in range(len(scores)):
        highest, total = -np.inf, 0.0
        for outcome in range(scores.shape[1]):
            highest = max(highest, scores[row, outcome])
        for outcome in range(scores.shape[1]):
            gap = scores[row, outcome] - highest
            scores[row, outcome] = np.exp(-widest if gap < -widest else gap)
            total += scores[row, outcome]
        for outcome in range(scores.shape[1]):
            scores[row, outcome] /= total
