"""Lengths of time, as numbers in a unit."""

import re

from bedside.data.cells import parse_number, split_unit
from bedside.data.definitions import DAYS_PER_UNIT
from bedside.data.schema import DAY
from bedside.data.units import canonical_unit

_SECONDS_PER_UNIT: dict[str, float] = {"ms": 0.001, "s": 1, "min": 60}
_SECONDS_PER_UNIT |= {unit: round(days * DAY) for unit, days in DAYS_PER_UNIT.items()}
# As pandas and spreadsheets write one. Without its seconds, 36:00 could be hours or minutes.
_CLOCK = re.compile(r"(?:([0-9]{1,6}) days?,? )?([0-9]{1,7}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]{1,9})?)")


def seconds_in(unit: str | None) -> float | None:
    """The seconds in one of this unit, however it is spelt, or None unless it is a unit of time."""
    return _SECONDS_PER_UNIT.get(canonical_unit(unit)) if unit else None


def written_seconds(text: str) -> float | None:
    """The seconds in a text such as `36 h`, `36:00:00` or `1 days 12:00:00`, or None for any other."""
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return days * DAY + hours * 3600 + minutes * 60 + seconds
    digits, unit = split_unit(text)
    number = parse_number(digits)
    size = seconds_in(unit)
    if size is None or (number.is_ambiguous and "," in digits) or not number.with_decimal(".") >= 0:
        return None
    return number.with_decimal(".") * size
