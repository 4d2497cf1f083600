"""What a cohort's columns are: all that is needed to check a patient and to word an answer."""

from functools import cached_property
from typing import Literal

from pydantic import Field

from bedside.dictionary import OutcomeEntry, VariableEntry
from bedside.value import Value


class Variable(VariableEntry):
    """A predictor: its dictionary entry, and what the cohort showed of it."""

    name: str
    kind: Literal["number", "category"]
    levels: tuple[str, ...] = ()
    """A category's levels. A value is held as its position here."""
    range: tuple[float, float] | None = None
    """A number's lowest and highest value in the cohort."""
    usual: tuple[float, float] | None = None
    """A number's middle 98%."""

    @property
    def title(self) -> str:
        return self.label or self.name


class Outcome(OutcomeEntry):
    name: str
    classes: tuple[str, ...]
    event: str

    @property
    def event_index(self) -> int:
        return self.classes.index(self.event)


class Schema(Value):
    outcome: Outcome
    variables: tuple[Variable, ...]
    """The predictors, in file order: one for each column of a cohort's or a patient's values."""
    ignored: tuple[str, ...] = ()
    """The file's other columns. A patient's record may hold them."""
    constants: dict[str, str] = Field(default_factory=dict)
    """The one value of each ignored column that has no other, or "" for none: another model may use it."""

    @cached_property
    def level_counts(self) -> list[int]:
        return [len(variable.levels) for variable in self.variables]

    @cached_property
    def columns(self) -> dict[str, int]:
        return {variable.name: column for column, variable in enumerate(self.variables)}
