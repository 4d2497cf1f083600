"""Recognising an EHR by the JWT that it signs for each call."""

import asyncio
import hashlib
import time
from math import inf
from typing import Any

import httpx
import jwt
from anyio import to_thread

from app.auth import Call
from app.ehr.fetching import Allowance, FetchFailed, Web
from app.ehr.reading.elements import Element, children
from app.ehr.settings import CdsClient, EhrSettings
from app.service.access.authentication import Access
from app.service.access.callers import Caller, Role
from app.service.errors import Busy, Unauthenticated

_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)] + ["EdDSA"]
_CLAIMS = ["iss", "aud", "exp", "iat", "jti"]
_LEEWAY_SECONDS = 60
# Each token's id is stored until the token expires.
_LONGEST_LIFE_SECONDS = 24 * 3600

_KEYS_FRESH_SECONDS = 300
# Anyone can send a token with a new key id, so that must not mean a fetch each time.
_REFETCH_SECONDS = 5
_KEY_SET_BYTES = 1 << 20

_CAUSES: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "it has expired",
    jwt.ImmatureSignatureError: "it is dated in the future",
    jwt.InvalidAudienceError: "its aud is not the URL that was called",
    jwt.InvalidSignatureError: "its signature is wrong",
    jwt.MissingRequiredClaimError: f"it needs all of {', '.join(_CLAIMS)}",
}


class KeySet:
    """One issuer's public keys."""

    def __init__(self, client: CdsClient, web: Web, seconds: float) -> None:
        self._url, self._web, self._seconds = client.jwks_url, web, seconds
        self._keys = children(client.jwks or {}, "keys")
        self._fetched_at = self._tried_at = -inf
        self._lock = asyncio.Lock()

    async def find(self, key_id: object) -> Element:
        if self._url and not (self._is_fresh and self._held(key_id)):
            async with self._lock:
                if time.monotonic() - self._tried_at > _REFETCH_SECONDS:
                    await self._fetch(self._url)
            if not self._is_fresh:
                raise Busy("The issuer's keys could not be fetched from its jwks_url.", _REFETCH_SECONDS)
        if key := self._held(key_id):
            return key
        raise _refusal("its kid is not one of the issuer's signing keys")

    @property
    def _is_fresh(self) -> bool:
        return time.monotonic() - self._fetched_at < _KEYS_FRESH_SECONDS

    def _held(self, key_id: object) -> Element | None:
        signing = (key for key in self._keys if key.get("use", "sig") == "sig")
        return next((key for key in signing if key_id and key.get("kid") == key_id), None)

    async def _fetch(self, url: str) -> None:
        try:
            async with asyncio.timeout(self._seconds):
                found = await self._web.get(httpx.URL(url), {}, Allowance(_KEY_SET_BYTES))
        except (FetchFailed, TimeoutError):
            found = {}
        self._tried_at = time.monotonic()
        if isinstance(found, dict) and "keys" in found:
            self._keys, self._fetched_at = children(found, "keys"), self._tried_at


class Clients:
    def __init__(self, settings: EhrSettings, web: Web) -> None:
        self._issuers = {
            client.issuer: (client, KeySet(client, web, settings.fetch_seconds))
            for client in settings.cds_clients
        }

    async def identify(self, call: Call, token: str) -> Caller:
        try:
            unproven = jwt.decode_complete(token, options={"verify_signature": False})
        except jwt.PyJWTError:
            raise _refusal("it is malformed") from None
        header, issuer = unproven["header"], unproven["payload"].get("iss")
        if not isinstance(issuer, str) or issuer not in self._issuers:
            raise _refusal("its iss is not listed in BEDSIDE_CDS_CLIENTS")
        client, keys = self._issuers[issuer]
        if header.get("alg") not in _ALGORITHMS:
            raise _refusal("its alg must be asymmetric, such as RS384 or ES384")
        # Keys come only from the operator's list, so a jku is compared and never followed.
        if client.jwks_url and header.get("jku", client.jwks_url) != client.jwks_url:
            raise _refusal("its jku is not the issuer's jwks_url")
        claims = _verified(token, await keys.find(header.get("kid")), header["alg"], _audiences(call, client))
        if client.tenants and claims.get("tenant") not in client.tenants:
            raise _refusal("its tenant is not listed")
        return await to_thread.run_sync(_admit, call.bedside.access, client, claims)


def _audiences(call: Call, client: CdsClient) -> list[str]:
    path = call.scope["path"]
    return (
        [client.audience, client.audience.rstrip("/") + path] if client.audience else [call.public_url + path]
    )


def _verified(token: str, key: Element, algorithm: str, audiences: list[str]) -> dict[str, Any]:
    try:
        claims = jwt.decode(
            token,
            jwt.PyJWK(key, key.get("alg", algorithm)),
            [algorithm],
            options={"require": _CLAIMS, "enforce_minimum_key_length": True},
            audience=audiences,
            leeway=_LEEWAY_SECONDS,
        )
    except (jwt.PyJWTError, ValueError, OverflowError) as error:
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
