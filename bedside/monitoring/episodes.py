"""Episodes, and when their outcomes are mature. Times are seconds since 1970.

An episode is a reference's first prediction and those that follow within its horizon. Only the first is
assessed, so a patient counts once however often their chart is opened.
"""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf

import numpy as np

from bedside.data import DAY, DAYS_PER_UNIT, Outcome, TimedOutcome, horizon_seconds


def follow_up_until(outcome: Outcome, asked_at: float, at: float) -> float | None:
    """The time from asking until `at`, in the outcome's unit, or None if that unit is not known."""
    return (at - asked_at) / (DAYS_PER_UNIT[outcome.time_unit] * DAY) if outcome.time_unit else None


def episode_starts(times: Sequence[float], horizons: Sequence[float | None]) -> list[int]:
    """The places of those of one reference's predictions, in the order of asking, that start an episode."""
    starts = []
    ends = -inf
    for place, (time, horizon) in enumerate(zip(times, horizons, strict=True)):
        if time > ends:
            starts.append(place)
            ends = time + (horizon or inf)
    return starts


def episode_at(starts: Sequence[float], at: float | None) -> int | None:
    """The place of the last episode that started by `at`, if any did. With no `at`, that of the latest."""
    before = len(starts) if at is None else bisect_right(starts, at)
    return before - 1 if before else None


# So many patients followed to the horizon show that it has passed. Fewer could be slips of typing.
MIN_FOLLOWED_TO_HORIZON = 5


def maturity_cutoff(outcome: Outcome, now: float, followed: Sequence[float]) -> float:
    """The latest time of asking for which the outcome's horizon has passed.

    `followed` are the latest times of asking, newest first, of patients who are reported as followed to a
    timed outcome's horizon. They show that it has passed, also for past patients who were scored just now.
    """
    horizon = horizon_seconds(outcome)
    if horizon is None and not isinstance(outcome, TimedOutcome):
        return now
    until = now - horizon if horizon else 0.0
    if len(followed) < MIN_FOLLOWED_TO_HORIZON:
        return until
    return max(until, followed[MIN_FOLLOWED_TO_HORIZON - 1] + min(DAY, (horizon or np.inf) / 20))


def same_outcome(one: Outcome, other: Outcome) -> bool:
    """Whether risks of the two are risks of one thing, so that their figures may be pooled."""

    def meaning(outcome: Outcome) -> object:
        horizon = outcome.horizon if isinstance(outcome, TimedOutcome) else None
        return outcome.name, outcome.event, horizon_seconds(outcome) or horizon, horizon is None

    return meaning(one) == meaning(other)
