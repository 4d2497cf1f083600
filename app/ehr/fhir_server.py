"""Reading from an EHR's FHIR server, at the addresses that the operator lists."""

from collections.abc import Sequence
from dataclasses import dataclass

import httpx2

from app.http.fetching import ByteBudget, Fetcher, FetchFailed
from bedside.elements import Element

_MAX_REDIRECTS = 3


@dataclass(frozen=True)
class FhirServer:
    """The FHIR server of one hook call."""

    fetcher: Fetcher
    listed: Sequence[str]
    base: str
    token: str | None
    budget: ByteBudget
    # The SMART scopes that the token was granted, if the EHR says.
    scope: str = ""

    async def get(self, address: str) -> Element:
        """The resource at `address`, which is relative to the base, or absolute."""
        url = base = _joined(httpx2.URL(), self.base.rstrip("/") + "/")
        for _ in range(1 + _MAX_REDIRECTS):
            url = _joined(url, address)
            if not any(is_under(url, httpx2.URL(listed)) for listed in self.listed):
                raise FetchFailed("its address is not under one that BEDSIDE_FHIR_SERVERS lists")
            headers = {"Accept": "application/fhir+json"}
            if self.token and is_under(url, base):
                headers["Authorization"] = f"Bearer {self.token}"
            answer = await self.fetcher.get(url, headers, self.budget)
            if isinstance(answer, dict):
                return answer
            address = answer
        raise FetchFailed("the server redirects too often")


def is_under(url: httpx2.URL, base: httpx2.URL) -> bool:
    # The path is decoded, so this also sees the %2e%2e and ..; that some servers climb by.
    climbs = any(step.startswith("..") for step in url.path.replace("\\", "/").split("/"))
    return (
        (url.scheme, url.host, url.port) == (base.scheme, base.host, base.port)
        and f"{url.path}/".startswith(base.path.rstrip("/") + "/")
        and not (url.userinfo or climbs)
    )


def _joined(url: httpx2.URL, address: str) -> httpx2.URL:
    try:
        return url.join(address)
    except (httpx2.InvalidURL, ValueError):
        raise FetchFailed("its address is not a URL") from None
