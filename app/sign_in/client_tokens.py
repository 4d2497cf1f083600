"""Recognising an EHR by the JWT that it signs for each call."""

import hashlib
import re
import time
from typing import Any

import jwt
from anyio import CapacityLimiter, from_thread, to_thread
from cachetools import TTLCache

from app.http.auth import Call
from app.http.elements import Element
from app.http.fetching import Fetcher, FetchFailed
from app.service.access.authentication import Access
from app.service.access.callers import Caller, Role
from app.service.errors import Busy, Unauthenticated
from app.sign_in.attempts import ASYMMETRIC_ALGORITHMS
from app.sign_in.settings import CdsClient, SignInSettings

_CLAIMS = ["iss", "aud", "exp", "iat", "jti"]
_LEEWAY_SECONDS = 60
# Each token's id is stored until the token expires.
_LONGEST_LIFE_SECONDS = 24 * 3600

_KEYS_FRESH_SECONDS = 300
# Anyone can send a token with a new key id, so that must not mean a fetch each time.
_REFETCH_SECONDS = 5

_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is dated in the future",
    jwt.InvalidAudienceError: "its aud is not the URL that was called",
    jwt.InvalidSignatureError: "its signature is wrong",
    jwt.MissingRequiredClaimError: f"it needs all of {', '.join(_CLAIMS)}",
}


class KeySet(jwt.PyJWKClient):
    """One issuer's public keys. PyJWT keeps them, and fetches them again for a new key id."""

    def __init__(self, client: CdsClient, fetcher: Fetcher, seconds: float) -> None:
        super().__init__(
            client.jwks_url or "https:", lifespan=_KEYS_FRESH_SECONDS, cooldown_duration=_REFETCH_SECONDS
        )
        self._given = client.jwks
        self._fetcher = fetcher
        self._seconds = seconds
        self._failure: TTLCache[None, str] = TTLCache(1, _REFETCH_SECONDS)
        self._one_thread = CapacityLimiter(1)

    async def find(self, key_id: object) -> jwt.PyJWK:
        try:
            return await to_thread.run_sync(self.get_signing_key, str(key_id), limiter=self._one_thread)
        except FetchFailed as failure:
            raise Busy(
                f"The issuer's keys could not be fetched from its jwks_url: {failure}.", _REFETCH_SECONDS
            ) from None
        except jwt.PyJWTError:
            raise _refusal("its kid is not one of the issuer's signing keys") from None

    def fetch_data(self) -> Element:
        """PyJWT's own fetch has no deadline or size limit, and asks a failed server again for each token."""
        if self._given:
            return self._given
        if failure := self._failure.get(None):
            raise FetchFailed(failure)
        try:
            return from_thread.run(self._fetcher.document, self.uri, self._seconds)
        except FetchFailed as error:
            self._failure[None] = str(error)
            raise


class Clients:
    def __init__(self, settings: SignInSettings, fetcher: Fetcher, fetch_seconds: float) -> None:
        self._issuers = {
            client.issuer: (client, KeySet(client, fetcher, fetch_seconds)) for client in settings.cds_clients
        }

    async def identify(self, call: Call, token: str) -> Caller:
        try:
            unproven = jwt.decode_complete(token, options={"verify_signature": False})
        except jwt.PyJWTError:
            raise _refusal("it is malformed") from None
        header = unproven["header"]
        issuer = unproven["payload"].get("iss")
        if not isinstance(issuer, str) or issuer not in self._issuers:
            raise _refusal("its iss is not listed in BEDSIDE_CDS_CLIENTS")
        client, keys = self._issuers[issuer]
        if header.get("alg") not in ASYMMETRIC_ALGORITHMS:
            raise _refusal("its alg must be asymmetric, such as RS384 or ES384")
        # Keys come only from the operator's list, so a jku is compared and never followed.
        if client.jwks_url and header.get("jku", client.jwks_url) != client.jwks_url:
            raise _refusal("its jku is not the issuer's jwks_url")
        claims = _verified(token, await keys.find(header.get("kid")), header["alg"], _audiences(call, client))
        if client.tenants and claims.get("tenant") not in client.tenants:
            raise _refusal("its tenant is not listed")
        return await to_thread.run_sync(_admit, call.bedside.access, client, claims)


def _audiences(call: Call, client: CdsClient) -> list[str]:
    # In Epic the audience is typed by hand, once for a service and its feedback.
    paths = {call.scope["path"], re.sub("^(/cds-services/[^/]+)/feedback$", r"\1", call.scope["path"])}
    base = (client.audience or call.public_url).rstrip("/")
    return [base + path for path in paths] + ([client.audience] if client.audience else [])


def _verified(token: str, key: jwt.PyJWK, algorithm: str, audiences: list[str]) -> dict[str, Any]:
    try:
        claims = jwt.decode(
            token,
            key.key,
            [algorithm],
            options={"require": _CLAIMS, "enforce_minimum_key_length": True},
            audience=audiences,
            leeway=_LEEWAY_SECONDS,
        )
    except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
        raise _refusal(_CAUSES.get(type(error), "its claims are malformed, or do not suit its key")) from None
    if int(claims["exp"]) > time.time() + _LONGEST_LIFE_SECONDS:
        raise _refusal("it must expire within a day")
    return claims


def _admit(access: Access, client: CdsClient, claims: dict[str, Any]) -> Caller:
    if not access.is_first_use(
        repr((client.issuer, claims["jti"])), int(claims["exp"]) + 2 * _LEEWAY_SECONDS
    ):
        raise _refusal("its jti has been used")
    if client.key_id:
        return access.by_key_id(client.key_id)
    return Caller(
        f"jwt-{hashlib.sha256(client.issuer.encode()).hexdigest()[:16]}", client.issuer, Role.PREDICT
    )


def _refusal(cause: str) -> Unauthenticated:
    return Unauthenticated(f"The client JWT was refused: {cause}.")
