"""FHIR's dates and times as instants."""

from datetime import datetime, timedelta
from typing import NamedTuple, Self

from bedside.elements import Element, child, text
from bedside.errors import BadInput
from bedside.events import microseconds
from bedside.kernels.window_terms import NO_TIME

# An EHR's clock may run ahead of ours, and a result from just now must still count.
_CLOCK_DRIFT = timedelta(minutes=5)
_FILL_TO_A_DAY = {len("2024"): "-01-01", len("2024-03"): "-01"}
_DAY = len("2024-03-01")


class AsOf(NamedTuple):
    """The time that a record is read at. A bare date covers its whole day."""

    written: str
    start: datetime
    end: datetime
    # It is read as it stands, so whatever it holds is known, whenever it says that it was issued.
    is_live: bool = False

    @classmethod
    def now(cls) -> Self:
        now = datetime.now().astimezone()
        return cls(now.isoformat(timespec="seconds"), now, now + _CLOCK_DRIFT, is_live=True)

    @classmethod
    def parse(cls, written: str) -> Self:
        # A zone's plus sign arrives as a space unless the caller escaped it.
        if "T" in written:
            written = written.replace(" ", "+")
        start = cls.now().instant(written) if len(written) >= _DAY else None
        if start is None or not 1900 <= start.year <= 2200:
            raise BadInput(
                "as_of must be a date or a time, such as 2024-03-01 or 2024-03-01T09:30:00Z.", "as_of"
            )
        if len(written) == _DAY:
            return cls(start.date().isoformat(), start, start + timedelta(days=1, microseconds=-1))
        return cls.at(start)

    @classmethod
    def at(cls, moment: datetime) -> Self:
        return cls(moment.isoformat(), moment, moment)

    @property
    def is_past(self) -> bool:
        """Whether a status, which is today's, may have been another at this time."""
        return self.end < datetime.now().astimezone() - _CLOCK_DRIFT

    @property
    def covers_a_day(self) -> bool:
        return len(self.written) == _DAY

    @property
    def moment(self) -> datetime:
        """Where a window ends. Today's date gives now, since a window to midnight would be part empty."""
        if not self.covers_a_day:
            return self.start
        return min(self.end, max(self.start, datetime.now().astimezone()))

    def shows_status_of(self, resource: Element) -> bool:
        """Whether the resource's status is known to have been the same at this time."""
        changed = self.instant(text(child(resource, "meta"), "lastUpdated"))
        return not self.is_past or bool(changed and changed <= self.end)

    def instant(self, written: str) -> datetime | None:
        """A year, a month or a day is its first instant. With no zone, it is in the zone of this time."""
        try:
            moment = datetime.fromisoformat(written + _FILL_TO_A_DAY.get(len(written), ""))
        except ValueError:
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=self.start.tzinfo)

    def stamp(self, written: str) -> int:
        """The instant as the arrays of events hold it."""
        return microseconds(self.instant(written)) if written else NO_TIME

    def is_unaware_of(self, recorded: str) -> bool:
        """Whether something that was put on the record then was not yet known at this time."""
        return not self.is_live and self.is_before(recorded)

    def is_before(self, written: str) -> bool:
        moment = self.instant(written)
        return moment is not None and moment > self.end

    def earlier(self, days: int) -> datetime:
        return self.start - timedelta(days=days)

    def later(self, days: float) -> str:
        moment = self.start + timedelta(days=days)
        is_a_day = self.covers_a_day and (days >= 7 or days % 1 == 0)
        return moment.date().isoformat() if is_a_day else moment.isoformat(timespec="seconds")

    def day_of(self, written: str) -> str | None:
        """As much of the date as was recorded."""
        return written[:_DAY] if self.instant(written) else None
