"""Risks over time: from a patient's hazards, and as observed in a group."""

import math

import numpy as np

from bedside.data import Bits, Floats, Ints
from bedside.kernels.bits import popcount
from bedside.kernels.compile import kernel

# Mixed into each probability, which therefore is never 0 or 1.
_MIN_PROBABILITY = 1e-13
_MAX_LOG_RATIO = 30.0


@kernel
def cumulative_incidence(hazards: Floats, log_hazard_ratios: Floats) -> Floats:
    """(patients, steps, causes + 1): each cause's risk by each step's end, and last the chance of none.

    Hazards are constant within a step. Of the share S that is event-free at its start, S × (1 − exp(−h)) have
    an event, where h is the sum of the causes' hazards, and the causes divide them in proportion.
    """
    patients, causes, steps = log_hazard_ratios.shape
    curves = np.empty((patients, steps, causes + 1))
    own = np.empty(causes)
    for patient in range(patients):
        event_free = 1 - (causes + 1) * _MIN_PROBABILITY
        for step in range(steps):
            overall = 0.0
            for cause in range(causes):
                log_ratio = min(max(log_hazard_ratios[patient, cause, step], -_MAX_LOG_RATIO), _MAX_LOG_RATIO)
                own[cause] = hazards[cause, step] * math.exp(log_ratio)
                overall += own[cause]
            any_event = -event_free * math.expm1(-overall)
            for cause in range(causes):
                earlier = curves[patient, step - 1, cause] if step else _MIN_PROBABILITY
                curves[patient, step, cause] = earlier + any_event * own[cause] / overall
            event_free -= any_event
            curves[patient, step, causes] = event_free + _MIN_PROBABILITY
    return curves


@kernel
def incidence_among(
    members: Bits, rows: Ints, times: Floats, statuses: Ints, causes: int, at: Floats
) -> Floats:
    """(times, causes + 1): the Aalen-Johansen estimate among a set of rows, as `FollowUp.incidence`.

    It needs no sorting, since all but `members` are in the order of time. A status past the causes is a
    censoring.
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
