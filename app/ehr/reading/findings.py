"""What a record says of one variable."""

from typing import NamedTuple, TypeAlias

from app.ehr.reading.bundles import Entry


class Found(NamedTuple):
    # In the variable's own unit, or a level.
    value: float | str
    source: Entry | None = None
    date: str | None = None


class Unknown(NamedTuple):
    # Reads after the variable's label and a colon.
    reason: str
    # The result that is there, and that cannot be used.
    source: Entry | None = None


Finding: TypeAlias = Found | Unknown
