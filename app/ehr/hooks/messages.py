"""What a CDS Hooks client sends. Fields that we do not know are ignored."""

from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from app.ehr.hooks.cards import OVERRIDE_REASONS
from app.ehr.reading.elements import child, children, text

_Given = Annotated[str, StringConstraints(min_length=1)]


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)


class PatientView(Message):
    user_id: _Given
    # Epic's ids are longer than the 64 characters that FHIR allows.
    patient_id: str = Field(pattern=r"^[^\s/,]+$", max_length=1024)


class FhirAuthorization(Message):
    access_token: str = Field(alias="access_token", pattern=r"^[!-~]+$", repr=False)


class HookCall(Message):
    hook: Literal["patient-view"]
    hook_instance: _Given
    context: PatientView
    prefetch: dict[str, Any] | None = None
    fhir_server: str | None = None
    fhir_authorization: FhirAuthorization | None = None


class Verdict(Message):
    """What a user did with a card."""

    card: _Given
    outcome: Literal["accepted", "overridden"]
    # The plural is Epic's.
    override_reason: Any = Field(None, validation_alias=AliasChoices("overrideReason", "overrideReasons"))

    @property
    def reasons(self) -> list[str]:
        """Only our own codes are kept. Anything else could be text about the patient."""
        given = children({"given": self.override_reason}, "given")
        codes = (text(child(each, "reason") or each, "code") for each in given)
        return sorted({code if code in OVERRIDE_REASONS else "other" for code in codes})


class Feedback(Message):
    feedback: list[Verdict] = Field(max_length=1000)
