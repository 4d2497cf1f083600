"""Episodes: a patient is judged once, however often their chart is opened. Times are seconds since 1970."""

from bisect import bisect_right
from collections.abc import Sequence
from math import inf

from bedside.data import DAY, DAYS_PER_UNIT, Outcome


def follow_up_until(outcome: Outcome, asked_at: float, at: float) -> float | None:
    """In the outcome's time unit, if that is known."""
    return (at - asked_at) / (DAYS_PER_UNIT[outcome.time_unit] * DAY) if outcome.time_unit else None


def openers(times: Sequence[float], horizons: Sequence[float | None]) -> list[int]:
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
