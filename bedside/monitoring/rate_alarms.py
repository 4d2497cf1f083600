"""Shiryaev-Roberts tests that a yes-or-no indicator has become commoner than is tolerated."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Floats
from bedside.kernels import changes
from bedside.monitoring.calibration import PATIENTS

# The most that the chance of any false alarm within PATIENTS can be, for the inputs and for refusals.
FALSE_ALARM_RATE = 0.005
# The alternatives: the tolerated rate moved this far toward the highest. A broken feed is the last.
_ALTERNATIVES = np.array([0.15, 0.45, 1.0])
_HIGHEST_RATE = 0.98
# An indicator that may be this common anyway is not watched.
_MAX_TOLERATED = 0.9


class Run(NamedTuple):
    """The latest patients, among whom an indicator has been too common."""

    indicator: int
    since: float
    patients: int
    hits: int


def new_state(indicators: int) -> Floats:
    return np.zeros((indicators, len(_ALTERNATIVES), changes.FIELDS))


def update(state: Floats, seen: NDArray[np.int8], times: Floats, tolerated: Floats) -> bool:
    """Whether any indicator was in alarm while `state` was updated with (patients, indicators) observations.

    `tolerated` holds the null rates, which may depend only on earlier observations.
    """
    null = np.minimum(tolerated, _MAX_TOLERATED)[:, None]
    rates = null + _ALTERNATIVES * (_HIGHEST_RATE - null)
    ratios = np.stack([(1 - rates) / (1 - null), rates / null], axis=-1)
    ratios[tolerated > _MAX_TOLERATED] = 0
    # Bonferroni's correction, over the indicators and their alternatives.
    threshold = PATIENTS / FALSE_ALARM_RATE * rates.size
    return changes.update_statistics(
        np.asfortranarray(seen), np.ascontiguousarray(times), ratios, threshold, state
    )


def alarms(state: Floats) -> list[Run]:
    """The indicators that are in alarm, each with the run of its likeliest alternative."""
    runs = []
    for indicator in np.flatnonzero(state[..., changes.ALARMED].any(axis=1)).tolist():
        # Of equals, the last: the sharpest alternative dates a sharp change best.
        by_alternative = state[indicator, ::-1]
        best = by_alternative[
            (by_alternative[:, changes.ALARMED] * by_alternative[:, changes.STATISTIC]).argmax()
        ]
        runs.append(
            Run(
                indicator,
                since=float(best[changes.RUN_START]),
                patients=int(best[changes.RUN_PATIENTS]),
                hits=int(best[changes.RUN_HITS]),
            )
        )
    return runs
