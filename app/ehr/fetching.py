"""The only outgoing calls that Bedside makes: to the FHIR servers and key sets that the operator lists."""

import ssl
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass

import httpx
from pydantic_core import from_json

from app.ehr.reading.elements import Element

_MOST_REDIRECTS = 3


class FetchFailed(Exception):
    """The message is a clause. It never holds a token, or an address, which may name a patient."""


@dataclass
class Allowance:
    """The bytes that may still be read. The fetches of one call share it."""

    left: float

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise FetchFailed("the answers are over the size limit")


class Web:
    """A bare transport: unlike a client, it keeps no cookies between callers and follows no redirect."""

    def __init__(self) -> None:
        self._transport = httpx.AsyncHTTPTransport(verify=ssl.create_default_context())

    async def get(self, url: httpx.URL, headers: dict[str, str], allowance: Allowance) -> Element | str:
        """A JSON object, or the address that the server redirects to."""
        # A compressed body could not be held to the size limit.
        request = httpx.Request("GET", url, headers=headers | {"Accept-Encoding": "identity"})
        body = bytearray()
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if response.has_redirect_location:
                    return response.headers["location"]
                if response.status_code != 200:
                    raise FetchFailed(f"the server answered {response.status_code}")
                async for chunk in response.aiter_raw():
                    allowance.spend(len(chunk))
                    body += chunk
            document = from_json(body, allow_inf_nan=False)
        except (httpx.HTTPError, ssl.SSLError):
            raise FetchFailed("the server could not be reached") from None
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise FetchFailed("the answer is not a JSON object")
        return document

    async def aclose(self) -> None:
        await self._transport.aclose()


@dataclass(frozen=True)
class FhirServer:
    """The FHIR server of one hook call."""

    web: Web
    listed: Sequence[str]
    base: str
    token: str | None
    allowance: Allowance

    async def get(self, address: str) -> Element:
        """`address` is relative to the base, or absolute."""
        url = base = _joined(httpx.URL(), self.base.rstrip("/") + "/")
        for _ in range(1 + _MOST_REDIRECTS):
            url = _joined(url, address)
            if not any(is_under(url, httpx.URL(listed)) for listed in self.listed):
                raise FetchFailed("its address is not under one that BEDSIDE_FHIR_SERVERS lists")
            headers = {"Accept": "application/fhir+json"}
            if self.token and is_under(url, base):
                headers["Authorization"] = f"Bearer {self.token}"
            answer = await self.web.get(url, headers, self.allowance)
            if isinstance(answer, dict):
                return answer
            address = answer
        raise FetchFailed("the server redirects too often")


def is_under(url: httpx.URL, base: httpx.URL) -> bool:
    # The path is decoded, so this also sees the %2e%2e and ..; that some servers climb by.
    climbs = any(step.startswith("..") for step in url.path.replace("\\", "/").split("/"))
    return (
        (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)
        and f"{url.path}/".startswith(base.path.rstrip("/") + "/")
        and not (url.userinfo or climbs)
    )


def _joined(url: httpx.URL, address: str) -> httpx.URL:
    try:
        return url.join(address)
    except (httpx.InvalidURL, ValueError):
        raise FetchFailed("its address is not a URL") from None
