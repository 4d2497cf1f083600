"""The authorization code flow with PKCE, by Authlib, for an identity provider or an EHR."""

import asyncio
import json
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, NamedTuple

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.starlette_client import OAuth, StarletteOAuth2App
from joserfc.errors import JoseError
from joserfc.jws import extract_compact
from pydantic import SecretStr

from app.http.fetching import Fetcher, FetchFailed, connection_fault
from app.sign_in.attempts import ASYMMETRIC_ALGORITHMS, PROVIDER_SECONDS, Attempt, SignInRefused
from app.sign_in.settings import is_private
from bedside.elements import Element, text

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri", "userinfo_endpoint")
# An EHR's document does not say how it signs.
_ALGORITHMS = {"id_token_signing_alg_values_supported": ASYMMETRIC_ALGORITHMS}
_CLAIM_FAULTS = {"nonce": "nonce", "aud": "audience", "azp": "audience", "iss": "issuer"}
_CLIENT_FAULTS = ("invalid_client", "unauthorized_client")
_SET_UP = "If it happens again, ask whoever runs Bedside to check how it is registered with the provider."


class TokenResponse(NamedTuple):
    """What a provider said on being given its code."""

    reply: Mapping[str, Any]
    claims: Element


class Provider:
    """Made afresh for each step, so that an outage is noticed before a browser is sent into it."""

    def __init__(self, fetcher: Fetcher, metadata: Element, client_id: str, secret: SecretStr | None) -> None:
        self._fetcher = fetcher
        self.metadata = metadata
        listed = metadata.get("token_endpoint_auth_methods_supported") or []
        methods = [name for name in ("client_secret_basic", "client_secret_post") if name in listed]
        self._methods = (methods or ["client_secret_basic"]) if secret else ["none"]
        # By default Authlib will not use an access token that has a minute or less to live.
        options = {"code_challenge_method": "S256", "leeway": 0}
        self._client: StarletteOAuth2App = OAuth().register(
            "provider",
            client_id=client_id,
            client_secret=secret and secret.get_secret_value(),
            client_kwargs=options | {"verify": _tls_context(), "trust_env": False, "timeout": None},
        )
        self._adopt(_ALGORITHMS | metadata)

    def offers(self, scope: str) -> bool:
        offered = self.metadata.get("scopes_supported")
        return isinstance(offered, list) and scope in offered

    async def address(self, attempt: Attempt, callback: str, scopes: list[str], **more: str) -> str:
        """Where to send the browser."""
        secrets = {"state": attempt.state, "nonce": attempt.nonce, "code_verifier": attempt.verifier}
        async with provider_call():
            found = await self._client.create_authorization_url(
                callback, scope=" ".join(scopes), **secrets, **more
            )
        return str(found["url"])

    async def redeem(
        self, attempt: Attempt, callback: str, answer: Mapping[str, str], needs: str, needs_nonce: bool = True
    ) -> TokenResponse:
        """The tokens and verified claims that the code in `answer`, the callback's query, is exchanged for.

        If the id token lacks the claim `needs`, it is looked for in the provider's userinfo.
        """
        issuer = text(self.metadata, "issuer")
        if issuer and answer.get("iss", issuer) != issuer:
            raise SignInRefused("The answer came from another issuer than the one that was asked.", _SET_UP)
        if "error" in answer or not answer.get("code"):
            raise SignInRefused(
                "The provider did not sign you in.", "Ask its administrators for access to Bedside."
            )
        async with provider_call():
            reply = await self._exchange(
                self._methods, redirect_uri=callback, code=answer["code"], code_verifier=attempt.verifier
            )
            if not isinstance(reply.get("id_token"), str):
                raise SignInRefused("The provider sent no id token, so it is not known who you are.", _SET_UP)
            unproven = json.loads(extract_compact(reply["id_token"].encode()).payload)
            if not (issuer and self.metadata.get("jwks_uri")):
                # Before SMART 2, only the token named its issuer.
                found = await discover(self._fetcher, issuer or str(unproven["iss"]))
                self._adopt({name: found.get(name) for name in ("issuer", "jwks_uri")})
            nonce = attempt.nonce if needs_nonce or "nonce" in unproven else None
            reply["userinfo"] = claims = await self._client.parse_id_token(reply, nonce)
            assert claims is not None
            if not (claims["sub"] and claims["sub"].isprintable()):
                raise SignInRefused("The id token does not say who you are.", _SET_UP)
            if needs not in claims and self.metadata.get("userinfo_endpoint"):
                return TokenResponse(reply, {**await self._userinfo(reply), **claims})
        return TokenResponse(reply, dict(claims))

    async def _exchange(self, methods: list[str], **grant: str) -> dict[str, Any]:
        """A provider lists each way to send a secret, but may take only the one that a client registered."""
        method, *others = methods
        self._client.client_kwargs["token_endpoint_auth_method"] = method
        try:
            return dict(await self._client.fetch_access_token(**grant))
        except AuthlibBaseError as error:
            if others and error.error in _CLIENT_FAULTS:
                return await self._exchange(others, **grant)
            raise

    async def _userinfo(self, reply: dict[str, Any]) -> Element:
        """A provider that keeps it from Bedside is not down, and waiting would not help."""
        try:
            return dict(await self._client.userinfo(token=reply))
        except httpx2.HTTPStatusError as error:
            if error.response.status_code in (401, 403):
                return {}
            raise

    def _adopt(self, metadata: Element) -> None:
        if not all(is_private(str(metadata[name])) for name in _ENDPOINTS if metadata.get(name)):
            raise SignInRefused("The provider names an address that is not https.", _SET_UP, 502)
        self._client.server_metadata.update(metadata)


async def discover(fetcher: Fetcher, issuer: str) -> Element:
    if not is_private(issuer):
        raise SignInRefused("The token's issuer is not an https address.", _SET_UP)
    metadata = await fetch_metadata(fetcher, f"{issuer.rstrip('/')}/.well-known/openid-configuration")
    if text(metadata, "issuer").rstrip("/") != issuer.rstrip("/"):
        raise SignInRefused(
            "The provider calls itself by another issuer than the one that is set.", _SET_UP, 502
        )
    return metadata


async def fetch_metadata(fetcher: Fetcher, url: str) -> Element:
    async with provider_call():
        return await fetcher.document(url, PROVIDER_SECONDS)


@asynccontextmanager
async def provider_call() -> AsyncIterator[None]:
    """Give a provider a deadline, and word its faults. Its own words may be forged, so none is shown."""
    try:
        async with asyncio.timeout(PROVIDER_SECONDS):
            yield
    except TimeoutError:
        raise _unreachable(f"it took over {PROVIDER_SECONDS} s") from None
    except FetchFailed as failure:
        raise _unreachable(str(failure)) from None
    except httpx2.HTTPStatusError as error:
        raise _unreachable(f"the server answered {error.response.status_code}") from None
    except httpx2.HTTPError as error:
        raise _unreachable(connection_fault(error)) from None
    except (AuthlibBaseError, JoseError) as error:
        raise SignInRefused(_cause(error), _SET_UP) from None
    except (ValueError, TypeError, KeyError, RuntimeError):
        raise _unreachable("its answer is not what OpenID Connect lays down") from None


def _cause(error: AuthlibBaseError | JoseError) -> str:
    if error.error == "invalid_grant":
        return "The provider refused the sign-in's code, which has been used or has expired."
    if error.error in _CLIENT_FAULTS:
        return "The provider refused Bedside's client id or secret."
    if error.error == "expired_token":
        return "The id token has expired. The provider's clock, or Bedside's, may be wrong."
    wrong = next(
        (word for claim, word in _CLAIM_FAULTS.items() if f"'{claim}'" in str(error.description)), None
    )
    return f"The id token has the wrong {wrong}." if wrong else "The provider's answer could not be verified."


def _unreachable(cause: str) -> SignInRefused:
    remedy = "Try again in a minute. If it goes on, tell whoever runs Bedside."
    return SignInRefused(f"The sign-in provider is not answering: {cause}.", remedy, 503)


@cache
def _tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()
