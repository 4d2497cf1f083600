"""What the publisher says about a service, beside naming its model."""

from typing import Self

from pydantic import Field, model_validator

from bedside.data import Value
from models.texts import Line, Prose


class Statements(Value):
    """The prose of the fact sheet. Its figures are computed."""

    purpose: Prose | None = None
    users: Prose | None = None
    patients: Prose | None = None
    not_for: Prose | None = None
    """Where the model must not be used."""
    source: Prose | None = None
    """Where and when the cohort was gathered."""
    contact: Prose | None = None


class Listing(Value):
    title: Line | None = None
    description: Prose | None = None
    silent_below: float | None = Field(default=None, ge=0, le=1)
    """Under this risk, an EHR is shown no card."""
    warn_above: float | None = Field(default=None, ge=0, le=1)
    """Over this risk, the card is a warning."""
    silent: bool = False
    """A silent period: an EHR's calls are scored and stored, and it is shown no cards."""
    keep_ehr_references: bool = False
    """Store an EHR's encounter id, or else its patient id, as the reference that outcomes are matched by."""
    fact_sheet: Statements = Statements()

    @model_validator(mode="after")
    def _thresholds_are_in_order(self) -> Self:
        if (
            self.silent_below is not None
            and self.warn_above is not None
            and self.silent_below > self.warn_above
        ):
            raise ValueError("silent_below must not be above warn_above")
        return self
