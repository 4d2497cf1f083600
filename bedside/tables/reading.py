"""All that a user can say about how a table becomes a cohort."""

from typing import Annotated, Self

from pydantic import Field, ValidationError

from bedside.dictionary import Dictionary
from bedside.tables.options import GUESS, ReadingOptions
from bedside.validation import invalid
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
    horizons: tuple[Annotated[float, Field(gt=0)], ...] = Field(default=(), max_length=20)
    """When to give risks for, in the time column's unit. The first is the main one."""
    censored: str | None = None
    """The status that means "no event when last seen"."""
    options: ReadingOptions = GUESS

    @classmethod
    def of(cls, **fields: object) -> Self:
        """From what a user typed: None and "" state nothing, and a bad field is a `BadInput`."""
        try:
            return cls.model_validate(
                {name: value for name, value in fields.items() if value not in (None, "")}
            )
        except ValidationError as error:
            raise invalid(error.errors()) from None
