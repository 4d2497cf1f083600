"""From hazards to risks over time."""

import math

import numpy as np

from bedside.arrays import Floats
from bedside.kernels.compile import kernel

# Mixed into each probability, which therefore is never 0 or 1.
_LEAST = 1e-13
_LARGEST_LIFT = 30.0


@kernel
def accumulate(hazards: Floats, lifts: Floats) -> Floats:
    """Each cause's risk by the end of each step, and last the chance of none. See `Timeline`."""
    patients, causes, steps = lifts.shape
    curves, own = np.empty((patients, steps, causes + 1)), np.empty(causes)
    for patient in range(patients):
        free = 1 - (causes + 1) * _LEAST
        for step in range(steps):
            overall = 0.0
            for cause in range(causes):
                lift = min(max(lifts[patient, cause, step], -_LARGEST_LIFT), _LARGEST_LIFT)
                own[cause] = hazards[cause, step] * math.exp(lift)
                overall += own[cause]
            ending = -free * math.expm1(-overall)
            for cause in range(causes):
                earlier = curves[patient, step - 1, cause] if step else _LEAST
                curves[patient, step, cause] = earlier + ending * own[cause] / overall
            free -= ending
            curves[patient, step, causes] = free + _LEAST
    return curves
