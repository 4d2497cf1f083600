"""Which EHRs Bedside trusts, each setting as BEDSIDE_<NAME> in the environment. By default, none."""

import json
import re
from typing import Annotated, Any, Self, TypeAlias

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode

from bedside.value import Value
from worker.settings import Settings

_HOST = r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?"


def _url_like(example: str, rest: str) -> AfterValidator:
    def check(url: str) -> str:
        if not re.fullmatch(_HOST + rest, url):
            raise ValueError(f"must be written like {example}")
        return url

    return AfterValidator(check)


Origin: TypeAlias = Annotated[str, _url_like("https://ehr.example.org", "")]
Base: TypeAlias = Annotated[str, _url_like("https://ehr.example.org/fhir/r4", r"(/[^\s?#]*)?")]
Address: TypeAlias = Annotated[str, _url_like("https://ehr.example.org/keys", r"(/[^\s#]*)?")]


class CdsClient(Value):
    """An EHR that signs its calls."""

    issuer: str = Field(min_length=1)
    """Its tokens' `iss`."""
    jwks_url: Address | None = None
    """Where its public keys are, and the only `jku` that its tokens may name."""
    jwks: dict[str, Any] | None = None
    """Or the JWK Set itself."""
    audience: str | None = None
    """Its tokens' `aud`, or the base of it, if that is not Bedside's public URL."""
    tenants: tuple[str, ...] = ()
    """If the issuer signs for many organisations, those that may call."""
    key_id: str | None = None
    """The API key whose role, services, rate and revocation its calls take."""

    @model_validator(mode="after")
    def _has_keys(self) -> Self:
        if (self.jwks_url is None) == (self.jwks is None):
            raise ValueError("give either jwks_url or jwks")
        if self.jwks is not None and not isinstance(self.jwks.get("keys"), list):
            raise ValueError('jwks must be a JWK Set: {"keys": [...]}')
        return self


class EhrSettings(BaseSettings):
    model_config = Settings.model_config

    public_url: str | None = None
    cds_clients: Annotated[tuple[CdsClient, ...], NoDecode] = ()
    cors_origins: Annotated[tuple[Origin, ...], NoDecode] = ()
    fhir_servers: Annotated[tuple[Base, ...], NoDecode] = ()
    fhir_ignored_subtypes: Annotated[tuple[str, ...], NoDecode] = ()
    fetch_seconds: float = Field(default=2, gt=0, le=60)
    fetch_megabytes: float = Field(default=32, gt=0, le=1024)

    @field_validator("cors_origins", "fhir_servers", mode="before")
    @classmethod
    def _split(cls, given: object) -> object:
        return given.replace(",", " ").split() if isinstance(given, str) else given

    @field_validator("fhir_ignored_subtypes", mode="before")
    @classmethod
    def _split_names(cls, given: object) -> object:
        return (
            [name.strip() for name in given.split(",") if name.strip()] if isinstance(given, str) else given
        )

    @field_validator("cds_clients", mode="before")
    @classmethod
    def _decode(cls, given: object) -> object:
        # Decoded here, broken JSON is reported like any other fault in a setting.
        return json.loads(given) if isinstance(given, str) else given

    @field_validator("cds_clients")
    @classmethod
    def _can_be_checked(cls, clients: tuple[CdsClient, ...], info: ValidationInfo) -> tuple[CdsClient, ...]:
        if len({client.issuer for client in clients}) < len(clients):
            raise ValueError("an issuer is listed twice")
        # The Host header is the caller's to choose, so it cannot say whom a token was meant for.
        if not info.data.get("public_url") and not all(client.audience for client in clients):
            raise ValueError("set BEDSIDE_PUBLIC_URL, or give each client an audience")
        return clients
