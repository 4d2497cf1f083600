"""What a CDS Hooks client sends. Fields that we do not know are ignored."""

import re
from typing import Annotated, Any, Literal

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, StringConstraints
from pydantic.alias_generators import to_camel

from app.ehr.hooks.cards import OVERRIDE_REASONS
from app.service.access.callers import printable
from bedside.elements import child, children, text
from bedside.fhir import PATIENT_ID

_Given = Annotated[str, StringConstraints(min_length=1)]


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, frozen=True, defer_build=True)


class PatientView(Message):
    user_id: _Given
    patient_id: str = Field(pattern=PATIENT_ID, max_length=1024)
    encounter_id: Any = None

    @property
    def encounter(self) -> str:
        return self.encounter_id if isinstance(self.encounter_id, str) else ""

    @property
    def user(self) -> str:
        """The user to name in the audit log. It is never a patient who is reading their own chart."""
        kind = re.search("(?:^|/)(Patient|RelatedPerson)/", self.user_id)
        return kind[1] if kind else printable(self.user_id)


class FhirAuthorization(Message):
    access_token: str = Field(alias="access_token", pattern=r"^[!-~]+$", repr=False)
    scope: Any = None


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
        """The reason codes that are our own. Anything else could be text about the patient."""
        given = children({"given": self.override_reason}, "given")
        codes = (text(child(each, "reason") or each, "code") for each in given)
        return sorted({code if code in OVERRIDE_REASONS else "other" for code in codes})


class Feedback(Message):
    feedback: list[Verdict] = Field(max_length=1000)
