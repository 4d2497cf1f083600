"""Episodes: a patient is judged once, however often their chart is opened. Times are seconds since 1970."""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf

import numpy as np

from bedside.data import DAY, DAYS_PER_UNIT, Outcome, TimedOutcome, horizon_seconds


def follow_up_until(outcome: Outcome, asked_at: float, at: float) -> float | None:
    """In the outcome's time unit, if that is known."""
    return (at - asked_at) / (DAYS_PER_UNIT[outcome.time_unit] * DAY) if outcome.time_unit else None


def episode_starts(times: Sequence[float], horizons: Sequence[float | None]) -> list[int]:
    """Which of one reference's predictions, in the order of asking, open an episode."""
    found = []
    ends = -inf
    for place, (time, horizon) in enumerate(zip(times, horizons, strict=True)):
        if time > ends:
            found.append(place)
            ends = time + (horizon or inf)
    return found


def episode_at(starts: Sequence[float], at: float | None) -> int | None:
    """The episode that holds `at`, or else the latest. One that opened after `at` predicted nothing."""
    before = len(starts) if at is None else bisect_right(starts, at)
    return before - 1 if before else None


# So many patients followed to the horizon show that it has passed. Fewer could be slips of typing.
MIN_FOLLOWED_TO_HORIZON = 5


def maturity_cutoff(outcome: Outcome, now: float, followed: Sequence[float]) -> float:
    """A prediction is judged once its horizon has passed: if it was made by the time returned.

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
