"""A prediction: what was asked about one patient, by whom, and the answer as it was given."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from bedside.data import Floats, Result, Value
from models.work import Work

Source: TypeAlias = Literal["api", "form", "batch", "cds-hooks", "fhir", "smart"]


class Chart(Value):
    """What an EHR's record showed beside the values. It does not say who the patient is."""

    as_of: str
    dates: dict[str, str]
    """When each value was recorded."""
    gaps: dict[str, str]
    """Why each unknown variable is unknown."""
    launch: str | None = None
    """The SMART launch that asked, which may open no other answer."""


class Question(Value):
    patient: dict[str, Any]
    """Values by variable. One that is null or left out is unknown."""
    accept_extremes: bool = False
    """Score a value far from the cohort's, and take a new level as unknown."""
    ask_next: bool = False
    """Also say how far each unknown variable could move the risk."""


@dataclass(kw_only=True)
class Prediction(Work):
    source: Source
    model: str
    # The service's version that gave the answer, if the model was asked for by a published name.
    service: str | None = None
    version: int | None = None
    question: Question
    chart: Chart | None = None
    # The patient once checked, in the order of the model's variables. Format 1 did not keep it.
    values: Floats | None = None
    result: Result | None = None
    # The event's probability, apart from the result so that a query can read it.
    risk: float | None = None
    reference: str | None = None
    # The batch that this was a row of. Such a row has a risk, and no evidence.
    batch: str | None = None
    # Whoever may use the service can open it from its link.
    opens_by_link: bool = False
    # Whether monitoring judges it: None until the monitor has seen it.
    opens_episode: bool | None = None


class Answer(NamedTuple):
    """The fields of a prediction that answering it fills in."""

    values: Floats
    result: Result
    risk: float
