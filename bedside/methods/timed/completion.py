"""A class for every row at one time, for the methods that need one.

Dropping the rows that were lost before that time would raise the risk, and calling them event-free would
lower it. Each is drawn instead from its own risk, given that it had no event while it was followed.
"""

import numpy as np

from bedside.data import Ints
from bedside.methods.timed.hazards import BATCH, Hazards
from bedside.methods.timed.timeline import timed_outcome_of

_GOLDEN = (5**0.5 - 1) / 2


def completed(hazards: Hazards, step: int) -> Ints:
    """Each row's class at the end of a step."""
    timeline = hazards.timeline
    cohort = timeline.cohort
    time = float(timeline.ends[step])
    follow_up = timed_outcome_of(cohort)[1]
    classes = follow_up.classes_at(time)
    lost = np.flatnonzero(follow_up.is_lost(time))
    chances = np.empty((len(lost), follow_up.classes))
    for start in range(0, len(lost), BATCH):
        some = cohort.take(lost[start : start + BATCH])
        to_come = (1 - timeline.exposure(some).at_risk).clip(1e-300)
        lifts = hazards.lifts(np.ascontiguousarray(some.values)) + np.log(to_come)[:, None]
        chances[start : start + BATCH] = timeline.curves(lifts[..., : step + 1])[:, -1]
    # Evenly spread draws give rows of like risk their expected events, where random ones would add noise.
    ranks = np.argsort(np.lexsort((np.random.default_rng(0).random(len(lost)), chances[:, -1])))
    draws = (0.5 + ranks * _GOLDEN) % 1
    classes[lost] = (chances[:, :-1].cumsum(axis=1) < draws[:, None]).sum(axis=1)
    return classes
