"""The data dictionary: what a hospital tells us about its columns. Every part is optional."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from bedside.fhir.bindings import FhirBinding
from bedside.value import Value


class OutcomeEntry(Value):
    label: str | None = None
    horizon_days: int | None = Field(default=None, gt=0, le=50_000)
    population: str | None = None


class VariableEntry(Value):
    label: str | None = None
    kind: Literal["number", "category", "ignored"] | None = None
    unit: str | None = None
    """A UCUM unit, such as `mm[Hg]`."""
    min: float | None = None
    max: float | None = None
    missing: tuple[str, ...] = ()
    """More marks that mean "not known" in this column, such as `0` or `999`."""
    decimal: Literal[".", ","] | None = None
    """The column's decimal mark, where cells such as `1,234` leave it open."""
    blank_is_finding: bool = False
    """A blank says something about the patient, so the methods may use it."""
    fhir: FhirBinding | None = None

    @field_validator("missing", mode="before")
    @classmethod
    def _marks_as_text(cls, marks: object) -> object:
        if isinstance(marks, list):
            return [str(mark) if type(mark) in (int, float) else mark for mark in marks]
        return marks

    @model_validator(mode="after")
    def _limits_in_order(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Dictionary(Value):
    outcome: OutcomeEntry = OutcomeEntry()
    variables: dict[str, VariableEntry] = Field(default_factory=dict)
