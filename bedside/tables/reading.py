"""All that a user can say about how a table becomes a cohort."""

from bedside.dictionary import Dictionary
from bedside.value import Value


class CohortReading(Value):
    outcome: str
    """The column to predict. With `time`, it holds the status."""
    event: str | None = None
    """The class whose risk is reported."""
    dictionary: Dictionary = Dictionary()
    group: str | None = None
    """A column whose rows stay together in a fold. By default, an id that repeats."""
    no_group: bool = False
    """Turns that default off."""
    time: str | None = None
    """The column of follow-up times."""
    horizons: tuple[float, ...] = ()
    """When to give risks for, in the time column's unit. The first is the main one."""
    censored: str | None = None
    """The status that means "no event when last seen"."""
