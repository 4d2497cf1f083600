"""What a cohort's columns are: all that is needed to check a patient and to word an answer."""

from functools import cached_property
from typing import Annotated, Literal, TypeAlias

from pydantic import Discriminator, Field, Tag

from bedside.dictionary import OutcomeEntry, VariableEntry
from bedside.value import Value

# The class of those who have had no event by a horizon.
EVENT_FREE = "event_free"

EventBasis: TypeAlias = Literal["stated", "harmful", "rarer"]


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
    """Which of some classes a patient is in."""

    name: str
    classes: tuple[str, ...]
    """What an answer gives probabilities for."""
    event: str
    event_basis: EventBasis = "stated"
    """Why that class is the event: the user said so, it reads as positive or harmful, or it is rarer."""

    @property
    def event_index(self) -> int:
        return self.classes.index(self.event)

    @property
    def statuses(self) -> tuple[str, ...]:
        """What the cohort's rows are counted by, in the order of `classes`."""
        return self.classes


class TimedOutcome(Outcome):
    """The time to the first of some events. At a horizon, its classes are the events, then `event_free`."""

    time: str
    """The column of follow-up times."""
    censored: str
    """The status that means "no event when last seen"."""
    horizons: tuple[float, ...] = Field(min_length=1)
    """In the time column's unit. The first is the main one."""

    @property
    def horizon(self) -> float:
        return self.horizons[0]

    @property
    def statuses(self) -> tuple[str, ...]:
        return (*self.classes[:-1], self.censored)

    @property
    def censored_index(self) -> int:
        """The place of `censored` among the statuses, and of `event_free` among the classes."""
        return len(self.classes) - 1


def _outcome_tag(outcome: object) -> str:
    is_timed = "time" in outcome if isinstance(outcome, dict) else isinstance(outcome, TimedOutcome)
    return "time" if is_timed else "class"


# For a field that is stored or sent as JSON. An outcome with a `time` is timed.
AnyOutcome: TypeAlias = Annotated[
    Annotated[Outcome, Tag("class")] | Annotated[TimedOutcome, Tag("time")], Discriminator(_outcome_tag)
]


class Schema(Value):
    outcome: AnyOutcome
    variables: tuple[Variable, ...]
    """The predictors, in file order: one for each column of a cohort's or a patient's values."""
    ignored: tuple[str, ...] = ()
    """The file's other columns. A patient's record may hold them."""
    constants: dict[str, str] = Field(default_factory=dict)
    """The one value of each ignored column that has no other, or "" for none: another model may use it."""
    spares: tuple[Variable, ...] = ()
    """The ignored columns that hold numbers or a few levels, such as an existing score or a site."""
    group: str | None = None
    """The column whose rows stay together in every fold, such as a patient's number."""

    @cached_property
    def level_counts(self) -> list[int]:
        return [len(variable.levels) for variable in self.variables]

    @cached_property
    def columns(self) -> dict[str, int]:
        return {variable.name: column for column, variable in enumerate(self.variables)}
