"""The EHRs that Bedside works with, each setting as BEDSIDE_<NAME>. By default there are none."""

from typing import Annotated

from pydantic import Field, SecretStr, field_validator
from pydantic_settings import NoDecode

from app.sign_in.settings import DISTINCT_ISSUERS, FROM_JSON, FROM_WORDS, Base, Issuer, Origin, SignInSettings
from bedside.data import Value
from models.fields import Name


class SmartClient(Value):
    """An EHR that may launch Bedside."""

    issuer: Issuer
    """Its FHIR base, which it sends as `iss`."""
    client_id: str = Field(min_length=1)
    client_secret: SecretStr | None = None
    services: tuple[Name, ...] = Field(min_length=1)
    frame_ancestors: tuple[Origin, ...] = ()
    """The origins that may show a launch in a frame."""

    @field_validator("frame_ancestors", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        return given.split() if isinstance(given, str) else given


class EhrSettings(SignInSettings):
    cors_origins: Annotated[tuple[Origin, ...], NoDecode, FROM_WORDS] = ()
    fhir_servers: Annotated[tuple[Base, ...], NoDecode, FROM_WORDS] = ()
    fhir_ignored_subtypes: Annotated[tuple[str, ...], NoDecode] = ()
    fetch_seconds: float = Field(default=2, gt=0, le=60)
    fetch_megabytes: float = Field(default=32, gt=0, le=1024)
    smart_clients: Annotated[tuple[SmartClient, ...], NoDecode, FROM_JSON, DISTINCT_ISSUERS] = ()

    def smart_client(self, issuer: str) -> SmartClient | None:
        return next(
            (each for each in self.smart_clients if each.issuer.rstrip("/") == issuer.rstrip("/")), None
        )

    @field_validator("fhir_ignored_subtypes", mode="before")
    @classmethod
    def _split_names(cls, given: object) -> object:
        return (
            [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given
        )
