"""The data dictionary: what a hospital tells us about its columns. Every part is optional."""

from typing import Literal

from pydantic import Field

from models.bindings import FhirBinding
from models.value import Value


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
    blank_is_finding: bool = False
    """A blank says something about the patient, so the methods may use it."""
    fhir: FhirBinding | None = None


class Dictionary(Value):
    outcome: OutcomeEntry = OutcomeEntry()
    variables: dict[str, VariableEntry] = Field(default_factory=dict)
