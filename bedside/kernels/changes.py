"""The Shiryaev-Roberts recursion for many yes-or-no indicators at once."""

import numpy as np
from numpy.typing import NDArray

from bedside.data import Floats
from bedside.kernels.compile import kernel

UNSEEN = -1
# Below this a statistic is no evidence at all, and an alarm ends. Between it and the threshold, an alarm
# stays as it is, so that it cannot flicker.
RESET_THRESHOLD = 100.0
# A state's fields. The run is the stretch of latest patients since the CUSUM change point.
STATISTIC, ALARMED, RUN_RATIO, RUN_START, RUN_PATIENTS, RUN_HITS = range(6)
FIELDS = 6


@kernel
def update_statistics(
    seen: NDArray[np.int8], times: Floats, ratios: Floats, threshold: float, state: Floats
) -> bool:
    """Whether any indicator was in alarm while `state` was updated with the observations in `seen`.

    `seen` is (patients, indicators), of 0, 1 or UNSEEN. `ratios` is (indicators, alternatives, 2): the
    likelihood ratio of a 0 and of a 1. `state` is (indicators, alternatives, FIELDS).
    """
    was_alarmed = False
    for indicator in range(seen.shape[1]):
        for patient in range(seen.shape[0]):
            value = seen[patient, indicator]
            if value == UNSEEN:
                continue
            for alternative in range(ratios.shape[1]):
                fields = state[indicator, alternative]
                ratio = ratios[indicator, alternative, value]
                if fields[RUN_RATIO] <= 1:
                    fields[RUN_RATIO] = 1
                    fields[RUN_START] = times[patient]
                    fields[RUN_PATIENTS] = 0
                    fields[RUN_HITS] = 0
                # The ceiling lets an alarm end soon after its cause, however long that lasted.
                fields[STATISTIC] = min((1 + fields[STATISTIC]) * ratio, RESET_THRESHOLD * threshold)
                fields[RUN_RATIO] = min(fields[RUN_RATIO] * ratio, RESET_THRESHOLD * threshold)
                fields[RUN_PATIENTS] += 1
                fields[RUN_HITS] += value
                if fields[STATISTIC] >= threshold:
                    fields[ALARMED] = 1
                    was_alarmed = True
                elif fields[ALARMED] and (fields[STATISTIC] < RESET_THRESHOLD or fields[RUN_RATIO] <= 1):
                    # The fault has ended. Gentler alternatives would be slow to forget it.
                    state[indicator] = 0
    return was_alarmed
