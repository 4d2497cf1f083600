"""A class for every row at one time, for the methods that need one.

Dropping the rows that were lost before that time would raise the risk, and calling them event-free would
lower it. Each is drawn instead from its own risk, given that it had no event while it was followed.
"""

import numpy as np

from bedside.data import Ints
from bedside.methods.timed.baseline import timed_outcome_of
from bedside.methods.timed.hazards import BATCH, HazardModel

_GOLDEN_RATIO_CONJUGATE = (5**0.5 - 1) / 2


def impute_classes(hazards: HazardModel, step: int) -> Ints:
    """Each row's class at the end of a step."""
    baseline = hazards.baseline
    cohort = baseline.cohort
    time = float(baseline.ends[step])
    follow_up = timed_outcome_of(cohort)[1]
    classes = follow_up.classes_at(time)
    lost = np.flatnonzero(follow_up.is_lost(time))
    chances = np.empty((len(lost), follow_up.classes))
    for start in range(0, len(lost), BATCH):
        some = cohort.take(lost[start : start + BATCH])
        to_come = (1 - baseline.exposure(some).at_risk).clip(1e-300)
        log_hazard_ratios = (
            hazards.log_hazard_ratios(np.ascontiguousarray(some.values)) + np.log(to_come)[:, None]
        )
        chances[start : start + BATCH] = baseline.curves(log_hazard_ratios[..., : step + 1])[:, -1]
    # Evenly spread draws give rows of like risk their expected events, where random ones would add noise.
    ranks = np.argsort(np.lexsort((np.random.default_rng(0).random(len(lost)), chances[:, -1])))
    draws = (0.5 + ranks * _GOLDEN_RATIO_CONJUGATE) % 1
    classes[lost] = (chances[:, :-1].cumsum(axis=1) < draws[:, None]).sum(axis=1)
    return classes
