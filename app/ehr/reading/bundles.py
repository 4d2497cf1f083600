"""Unpacking Bundles, and telling whether they hold all that there is."""

from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import parse_qs

from app.ehr.reading.elements import Element, child, children, text
from bedside.errors import BadInput

# Any other warning, such as Epic's "no results", leaves a search whole.
_CUT_SHORT = ("incomplete", "too-costly", "timeout", "throttled", "transient")


class Entry(NamedTuple):
    resource: Element
    full_url: str = ""

    @property
    def kind(self) -> str:
        return text(self.resource, "resourceType")

    @property
    def reference(self) -> str:
        """Empty if it has neither an id nor an address."""
        own_id = text(self.resource, "id")
        return f"{self.kind}/{own_id}" if own_id else self.full_url


@dataclass
class Contents:
    """The resources of one or more Bundles."""

    entries: list[Entry] = field(default_factory=list)
    failed: bool = False
    # The last Bundle's link to its next page.
    next_page: str = ""
    searched_conditions: bool = False
    _cut_short: bool = False
    _total: int = 0
    _received: int = 0

    @property
    def is_whole(self) -> bool:
        return not (self.failed or self.next_page or self._cut_short or self._total > self._received)

    def add(self, resource: Element, full_url: str = "") -> None:
        """A resource, a Bundle of them, or the page that follows the last."""
        kind = resource.get("resourceType")
        if kind == "Bundle":
            self._add_bundle(resource)
        elif kind == "OperationOutcome":
            issues = children(resource, "issue")
            self.failed |= any(issue.get("severity") in ("error", "fatal") for issue in issues)
            self._cut_short |= any(issue.get("code") in _CUT_SHORT for issue in issues)
        elif kind:
            self.entries.append(Entry(resource, full_url))

    def include(self, resource: Element) -> None:
        """Like `add`, for something that is no page of this search."""
        other = Contents()
        other.add(resource)
        self.entries += other.entries
        self.failed |= other.failed
        self._cut_short |= not other.is_whole
        self.searched_conditions |= other.searched_conditions

    def _add_bundle(self, bundle: Element) -> None:
        if bundle.get("type") == "history":
            raise BadInput("A history Bundle holds versions that were withdrawn. Send the current resources.")
        links = {text(link, "relation"): text(link, "url") for link in children(bundle, "link")}
        self.next_page = links.get("next", "")
        self.searched_conditions |= _asks_for_all_conditions(links.get("self", ""))
        if isinstance(total := bundle.get("total"), int):
            self._total = max(self._total, total)
        for entry in children(bundle, "entry"):
            resource = child(entry, "resource")
            self._received += 1
            if "response" in entry:
                self.failed |= text(child(entry, "response"), "status").startswith(("4", "5"))
            if resource.get("resourceType") == "Bundle":
                self.include(resource)
            else:
                self.add(resource, text(entry, "fullUrl"))


def _asks_for_all_conditions(url: str) -> bool:
    path, _, query = url.partition("?")
    filters = {name for name in parse_qs(query) if name not in ("_count", "_sort", "_format")}
    return path.rpartition("/")[2] == "Condition" and filters <= {"patient", "subject"}
