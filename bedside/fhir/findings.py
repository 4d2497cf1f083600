"""What a record says of one variable."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from bedside.fhir.bundles import Entry


class Tally(NamedTuple):
    """The events behind a value that has a window."""

    # None if older ones were left unread, as they could change nothing.
    events: int | None
    dropped: int
    # From the newest that counted to the time of reading.
    hours_since: float | None
    sources: Sequence[Entry]


class Found(NamedTuple):
    # In the variable's own unit, or a level.
    value: float | str
    # The newest resource behind it. An absence has none.
    source: Entry | None = None
    date: str | None = None
    tally: Tally | None = None


class Unknown(NamedTuple):
    # Reads after the variable's label and a colon.
    reason: str
    # The result that is there, and that cannot be used.
    source: Entry | None = None
    # Whether more pages of a search could settle it.
    needs_more: bool = False


Finding: TypeAlias = Found | Unknown
