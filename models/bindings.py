"""Where a variable's value is found in a FHIR record."""

from typing import Literal

from models.value import Value


class FhirBinding(Value):
    observation: tuple[str, ...] = ()
    """Codes of an Observation or of one of its components, each as `system|code`."""
    condition: tuple[str, ...] = ()
    """Codes of a Condition, each as `system|code`."""
    patient: Literal["age", "sex"] | None = None
    max_age_days: int | None = None
    """How far back to look for an Observation."""
    present: str | None = None
    """The level that means the patient has the condition."""
    absent: str | None = None
    """The level that means the patient does not."""
