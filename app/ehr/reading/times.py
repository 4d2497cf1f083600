"""FHIR's dates and times as instants."""

from datetime import datetime, timedelta
from typing import NamedTuple, Self

from bedside.errors import BadInput

# An EHR's clock may run ahead of ours, and a result from just now must still count.
_CLOCK_DRIFT = timedelta(minutes=5)
_FILL_TO_A_DAY = {len("2024"): "-01-01", len("2024-03"): "-01"}
_DAY = len("2024-03-01")


class AsOf(NamedTuple):
    """The time that a record is read at. A bare date covers its whole day."""

    written: str
    start: datetime
    end: datetime

    @classmethod
    def now(cls) -> Self:
        now = datetime.now().astimezone()
        return cls(now.isoformat(timespec="seconds"), now, now + _CLOCK_DRIFT)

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
        return cls(start.isoformat(), start, start)

    def instant(self, written: str) -> datetime | None:
        """A year, a month or a day is its first instant. With no zone, it is in the zone of this time."""
        try:
            moment = datetime.fromisoformat(written + _FILL_TO_A_DAY.get(len(written), ""))
        except ValueError:
            return None
        return moment if moment.tzinfo else moment.replace(tzinfo=self.start.tzinfo)

    def is_before(self, written: str) -> bool:
        moment = self.instant(written)
        return moment is not None and moment > self.end

    def earlier(self, days: int) -> datetime:
        return self.start - timedelta(days=days)

    def later(self, days: float) -> str:
        moment = self.start + timedelta(days=days)
        is_a_day = len(self.written) == _DAY and (days >= 7 or days % 1 == 0)
        return moment.date().isoformat() if is_a_day else moment.isoformat(timespec="seconds")

    def day_of(self, written: str) -> str | None:
        """As much of the date as was recorded."""
        return written[:_DAY] if self.instant(written) else None
