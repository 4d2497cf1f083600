"""The Shiryaev-Roberts recursion for many yes-or-no signals at once."""

import numpy as np
from numpy.typing import NDArray

from bedside.data import Floats
from bedside.kernels.compile import kernel

UNSEEN = -1
# Below this a statistic is no evidence at all, and an alarm ends. Between it and the threshold, an alarm
# stays as it is, so that it cannot flicker.
QUIET = 100.0
# A state's fields. The run is the stretch of latest patients that speaks most for a change, found by CUSUM.
STATISTIC, ALARMED, RUN_RATIO, RUN_START, RUN_PATIENTS, RUN_HITS = range(6)
FIELDS = 6


@kernel
def follow_signals(
    seen: NDArray[np.int8], times: Floats, ratios: Floats, threshold: float, state: Floats
) -> bool:
    """Update `state` with (patients, signals) observations of 0, 1 or UNSEEN. True if any was in alarm.

    `ratios` is (signals, alternatives, 2): the likelihood ratio of a 0 and of a 1. `state` is (signals,
    alternatives, FIELDS).
    """
    was_alarmed = False
    for signal in range(seen.shape[1]):
        for patient in range(seen.shape[0]):
            value = seen[patient, signal]
            if value == UNSEEN:
                continue
            for alternative in range(ratios.shape[1]):
                own = state[signal, alternative]
                ratio = ratios[signal, alternative, value]
                if own[RUN_RATIO] <= 1:
                    own[RUN_RATIO] = 1
                    own[RUN_START] = times[patient]
                    own[RUN_PATIENTS] = 0
                    own[RUN_HITS] = 0
                # The ceiling lets an alarm end soon after its cause, however long that lasted.
                own[STATISTIC] = min((1 + own[STATISTIC]) * ratio, QUIET * threshold)
                own[RUN_RATIO] = min(own[RUN_RATIO] * ratio, QUIET * threshold)
                own[RUN_PATIENTS] += 1
                own[RUN_HITS] += value
                if own[STATISTIC] >= threshold:
                    own[ALARMED] = 1
                    was_alarmed = True
                elif own[ALARMED] and (own[STATISTIC] < QUIET or own[RUN_RATIO] <= 1):
                    # The fault has ended. Gentler alternatives would be slow to forget it.
                    state[signal] = 0
    return was_alarmed
