"""Yes-or-no facts about patients, each watched for becoming commoner than is tolerated."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Floats
from bedside.kernels import changes
from bedside.monitoring.calibration import PATIENTS

# The most that the chance of any false alarm within PATIENTS can be, for the inputs and for refusals.
FALSE_ALARMS = 0.005
# The alternatives: the tolerated rate moved this far toward the highest. A broken feed is the last.
_STEPS = np.array([0.15, 0.45, 1.0])
_HIGHEST_RATE = 0.98
# A fact that may be this common anyway is not watched.
_MAX_TOLERATED = 0.9


class Run(NamedTuple):
    """The latest patients, among whom a signal has been too common."""

    signal: int
    since: float
    patients: int
    hits: int


def new_state(signals: int) -> Floats:
    return np.zeros((signals, len(_STEPS), changes.FIELDS))


def follow(state: Floats, seen: NDArray[np.int8], times: Floats, tolerated: Floats) -> bool:
    """Update the state with (patients, signals) observations, and say if any signal was in alarm meanwhile.

    `tolerated` may depend only on earlier observations.
    """
    null = np.minimum(tolerated, _MAX_TOLERATED)[:, None]
    rates = null + _STEPS * (_HIGHEST_RATE - null)
    ratios = np.stack([(1 - rates) / (1 - null), rates / null], axis=-1)
    ratios[tolerated > _MAX_TOLERATED] = 0
    threshold = PATIENTS / FALSE_ALARMS * rates.size
    return changes.follow_signals(
        np.asfortranarray(seen), np.ascontiguousarray(times), ratios, threshold, state
    )


def alarms(state: Floats) -> list[Run]:
    """The signals that are in alarm, each with the run of its likeliest alternative."""
    runs = []
    for signal in np.flatnonzero(state[..., changes.ALARMED].any(axis=1)).tolist():
        # Of equals, the last: the sharpest alternative dates a sharp change best.
        own = state[signal, ::-1]
        best = own[(own[:, changes.ALARMED] * own[:, changes.STATISTIC]).argmax()]
        counts = int(best[changes.RUN_PATIENTS]), int(best[changes.RUN_HITS])
        runs.append(Run(signal, float(best[changes.RUN_START]), *counts))
    return runs
