"""Fetching JSON from the servers that the operator lists, within limits of size and time."""

import asyncio
import ssl
from contextlib import aclosing
from dataclasses import dataclass

import httpx2
from pydantic_core import from_json

from bedside.elements import Element

_DOCUMENT_BYTES = 1 << 20


class FetchFailed(Exception):
    """The message is a clause. It never holds a token, or an address, which may name a patient."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


@dataclass
class ByteBudget:
    """The bytes that may still be read. The fetches of one call share it."""

    left: float

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise FetchFailed("the answers are over the size limit")


class Fetcher:
    """A bare transport: unlike a client, it keeps no cookies between callers and follows no redirect."""

    def __init__(self) -> None:
        self._transport = httpx2.AsyncHTTPTransport(verify=ssl.create_default_context())

    async def get(self, url: httpx2.URL, headers: dict[str, str], budget: ByteBudget) -> Element | str:
        """A JSON object, or the address that the server redirects to."""
        # A compressed body could not be held to the size limit.
        request = httpx2.Request("GET", url, headers=headers | {"Accept-Encoding": "identity"})
        body = bytearray()
        try:
            async with aclosing(await self._transport.handle_async_request(request)) as response:
                if response.has_redirect_location:
                    return response.headers["location"]
                if response.status_code != 200:
                    raise FetchFailed(f"the server answered {response.status_code}", response.status_code)
                async for chunk in response.aiter_raw():
                    budget.spend(len(chunk))
                    body += chunk
            document = from_json(body, allow_inf_nan=False)
        except (httpx2.HTTPError, ssl.SSLError) as error:
            raise FetchFailed(connection_fault(error)) from None
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise FetchFailed("the answer is not a JSON object")
        return document

    async def document(self, url: str, seconds: float) -> Element:
        """Something small that a server publishes at a fixed address, such as its keys."""
        try:
            async with asyncio.timeout(seconds):
                found = await self.get(
                    httpx2.URL(url), {"Accept": "application/json"}, ByteBudget(_DOCUMENT_BYTES)
                )
        except TimeoutError:
            raise FetchFailed(f"the server took over {seconds:g} s") from None
        if isinstance(found, str):
            raise FetchFailed("the server redirects to another address")
        return found

    async def aclose(self) -> None:
        await self._transport.aclose()


def connection_fault(error: BaseException) -> str:
    """Why a connection failed, as a clause. A bad certificate must not pass for an outage."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLCertVerificationError):
            remedy = "SSL_CERT_FILE names the authorities to trust"
            return f"the server's certificate was refused ({cause.verify_message.rstrip('.')}; {remedy})"
        if isinstance(cause, ssl.SSLError) and cause.reason:
            return f"no secure connection could be made ({cause.reason})"
        cause = cause.__cause__ or cause.__context__
    return "the server could not be reached"
