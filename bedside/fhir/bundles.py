"""Unpacking Bundles."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bedside.elements import Element, child, children, text
from bedside.errors import BadInput
from bedside.fhir.concepts import is_masked
from bedside.fhir.coverage import Coverage, is_failure


class Entry(NamedTuple):
    resource: Element
    full_url: str = ""
    # Tells one Bundle or search from another. Two of them may hold the same resource.
    origin: int = 0

    @property
    def kind(self) -> str:
        return text(self.resource, "resourceType")

    @property
    def reference(self) -> str:
        """How to refer to this resource, or empty if it has neither an id nor an address."""
        own_id = text(self.resource, "id")
        return f"{self.kind}/{own_id}" if own_id else self.full_url


class Contents:
    """The resources of one Bundle, or of one search's pages. `address` is the search, if it is known."""

    def __init__(self, address: str = "") -> None:
        self.entries: list[Entry] = []
        self.pages = 0
        # The last page's link to the next.
        self.next_page = ""
        self._own = Coverage()
        self._own.note_address(address)
        # Its own, then those of the Bundles within it.
        self.coverages = [self._own]
        self._total = self._received = 0

    @property
    def failed(self) -> bool:
        return any(is_failure(issue) for coverage in self.coverages for issue in coverage.issues)

    def note_narrow_access(self, limits: Sequence[Mapping[str, str]]) -> None:
        """The search was made with access to only the resources that meet one of these sets of parameters."""
        self._own.access_limits = limits

    def add(self, resource: Element) -> None:
        """A resource, a Bundle of them, or the page that follows the last."""
        start = len(self.entries)
        if resource.get("resourceType") == "Bundle":
            self._add_page(resource)
        else:
            self.include(resource)
        self.pages += 1
        self._own.pages.append([entry.resource for entry in self.entries[start:]])

    def include(self, resource: Element, full_url: str = "") -> None:
        """Like `add`, for something that is no page of this search."""
        kind = text(resource, "resourceType")
        if kind == "OperationOutcome":
            self._own.issues += children(resource, "issue")
            return
        if kind == "Bundle":
            other = Contents()
            other.add(resource)
            self.entries += other.entries
            self.coverages += other.coverages
        elif kind:
            self.entries.append(Entry(resource, full_url, id(self._own)))
        if kind:
            self._own.held.add(kind)

    def _add_page(self, bundle: Element) -> None:
        if bundle.get("type") == "history":
            raise BadInput("A history Bundle holds versions that were withdrawn. Send the current resources.")
        links = {text(link, "relation"): text(link, "url") for link in children(bundle, "link")}
        own = self._own
        self.next_page = links.get("next", "")
        # A later page's address holds the server's bookmark, which would pass for a filter.
        if not self.pages:
            own.note_address(links.get("self", ""))
            own.is_search = bundle.get("type") == "searchset"
            own.starts_late = bool(links.get("previous") or links.get("prev"))
        if isinstance(total := bundle.get("total"), int):
            self._total = max(self._total, total)
        for entry in children(bundle, "entry"):
            resource = child(entry, "resource")
            # A total counts matches alone.
            is_included = "search" in entry and child(entry, "search").get("mode") == "include"
            self._received += not is_included and resource.get("resourceType") != "OperationOutcome"
            if "response" in entry:
                response = child(entry, "response")
                if text(response, "status").startswith(("4", "5")):
                    own.issues.append({"severity": "error"})
                own.issues += children(child(response, "outcome"), "issue")
            self.include(resource, text(entry, "fullUrl"))
        own.is_masked |= is_masked(bundle)
        own.is_partial = bool(self.next_page or own.starts_late or self._total > self._received)
