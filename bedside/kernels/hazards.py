"""Risks over time: from a patient's hazards, and as observed in a group."""

import math

import numpy as np

from bedside.data import Bits, Floats, Ints
from bedside.kernels.bits import popcount
from bedside.kernels.compile import kernel

# Mixed into each probability, which therefore is never 0 or 1.
_LEAST = 1e-13
_LARGEST_LIFT = 30.0


@kernel
def accumulate(hazards: Floats, lifts: Floats) -> Floats:
    """Each cause's risk by the end of each step, and last the chance of none. See `Timeline`."""
    patients, causes, steps = lifts.shape
    curves = np.empty((patients, steps, causes + 1))
    own = np.empty(causes)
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


@kernel
def incidence_among(
    members: Bits, rows: Ints, times: Floats, statuses: Ints, causes: int, at: Floats
) -> Floats:
    """`FollowUp.incidence` for a set of rows, with no sorting: all but `members` are in the order of time.

    A status past the causes is a censoring.
    """
    own = np.empty(len(rows) + 1, np.int64)
    count = 0
    for place in range(len(rows)):
        own[count] = place
        count += popcount(members[rows[place] >> 6] & np.uint64(1) << np.uint64(rows[place] & 63))
    curve = np.empty((len(at), causes + 1))
    risks = np.zeros(causes + 1)
    risks[causes] = 1.0
    member = 0
    share = 0.0
    for step in range(len(at)):
        while member < count and times[own[member]] <= at[step]:
            # Those who share a time share what was left before it.
            if member == 0 or times[own[member]] > times[own[member - 1]]:
                share = risks[causes] / (count - member)
            if statuses[own[member]] < causes:
                risks[statuses[own[member]]] += share
                risks[causes] -= share
            member += 1
        for outcome in range(causes + 1):
            curve[step, outcome] = min(max(risks[outcome], 0.0), 1.0)
    return curve
