"""Outcomes as they are reported, by call or by file, and their check against a model's outcome."""

from datetime import datetime, time
from functools import cache
from typing import NamedTuple

from bedside.data import (
    EVENT_FREE,
    MISSING_MARKS,
    LevelLookup,
    Outcome,
    TimedOutcome,
    fold_case,
    level_key,
    listing,
    quote,
)
from bedside.errors import Fault
from bedside.monitoring.episodes import follow_up_until


class ReportedOutcome(NamedTuple):
    """One patient's outcome. It names a reference or a prediction."""

    # Where a fault in it is to be found: "outcomes.3" in a call, "row 4" in a file.
    place: str
    reference: str | None
    prediction: str | None
    outcome: str
    # When it happened or was last checked, in seconds since 1970.
    at: float | None = None
    # The follow-up since the prediction, in the model's unit.
    time: float | None = None
    treated: bool = False

    def fault(self, field: str, message: str) -> Fault:
        is_row = self.place.startswith("row")
        name = f"{self.place}.{field}" if self.place and not is_row else field
        return Fault(name, f"In {self.place}, {message}" if self.place else message[0].upper() + message[1:])


def read_iso_time(text: str) -> float:
    """The last instant that an ISO date or time can mean. With no zone it is local. Raises ValueError."""
    try:
        parsed = datetime.fromisoformat(text.strip())
        # A prediction made earlier on the same day, or in the same second, came before the outcome.
        if ":" not in text and "T" not in text:
            parsed = datetime.combine(parsed.date(), time.max)
        return parsed.replace(microsecond=parsed.microsecond or time.max.microsecond).timestamp()
    except (ValueError, OverflowError):
        raise ValueError("should be a date such as 2031-03-28, or a time such as 2031-03-28T14:05Z") from None


class OutcomeCheck:
    """Reads reported outcomes in one model's terms."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self._find = cache(LevelLookup.of(outcome).find)
        self._missing = {level_key(mark) for mark in outcome.missing}

    def is_unknown(self, text: str) -> bool:
        """Whether the text marks an outcome that is not known yet."""
        return self._find(text) is None and (
            fold_case(text) in MISSING_MARKS or level_key(text) in self._missing
        )

    def status(self, reported: ReportedOutcome) -> str | Fault:
        """The model's own name for the reported status, or the fault in it."""
        outcome = self.outcome
        if (place := self._find(reported.outcome)) is not None:
            return outcome.statuses[place]
        if isinstance(outcome, TimedOutcome) and reported.outcome == EVENT_FREE:
            return outcome.censored
        message = f"there is no outcome {quote(reported.outcome)}. Use one of {listing(outcome.statuses)}."
        return reported.fault("outcome", message)

    def follow_up(self, reported: ReportedOutcome, asked_at: float) -> float | Fault | None:
        """The follow-up time in the model's unit, or the fault in it. None unless the outcome is timed."""
        unit = self.outcome.time_unit
        if not isinstance(self.outcome, TimedOutcome):
            return None
        if reported.time is not None:
            return reported.time
        if reported.at is not None and unit:
            return follow_up_until(self.outcome, asked_at, reported.at)
        either = ", or else the date as `at`" if unit else ""
        return reported.fault("time", f"the follow-up since the prediction is needed as `time`{either}.")
