"""Deciding whether a list is complete, so that what is not on it is absent."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from app.http.elements import Element, child, children, text
from bedside.data import clean_text, quote

CONDITIONS = frozenset({"Condition"})
MEDICATIONS = frozenset({"MedicationRequest", "MedicationStatement"})

# Parameters that say whose resources are wanted, or how to send them.
_NO_FILTER = re.compile(
    r"(patient|subject)([:.].*)?|_(count|sort|format|pretty|total|type|(rev)?include(:.*)?)"
)
# Servers add these to a first page's address. With any other value, entries are left out.
_FROM_THE_START = re.compile(r"_?page=1|_(offset|skip|getpagesoffset)=0|_summary=(false|data)")
_STANDARD_CATEGORIES = {"problem-list-item", "encounter-diagnosis"}
# Any other warning, such as Epic's "no results", leaves a search whole.
_CUT_SHORT = ("incomplete", "too-costly", "timeout", "throttled", "transient")
_WITHHELD = ("suppressed", "forbidden", "security")
# Epic's own codes for "the client, or the user, may not see this sub-type".
_EPIC_WITHHELD = ("59204", "59205")
_SUB_TYPE = re.compile(r"not authorized for (?P<kind>\w+) - (?P<name>[^.]+)", re.IGNORECASE)


@dataclass
class Coverage:
    """What one Bundle, or the pages of one search, can vouch for."""

    # The type of resource that was asked for, if that is known.
    searched: str = ""
    filters: dict[str, set[str]] = field(default_factory=dict)
    held: set[str] = field(default_factory=set)
    issues: list[Element] = field(default_factory=list)
    is_search: bool = False
    is_partial: bool = False
    is_masked: bool = False

    def note_address(self, url: str) -> None:
        path, _, query = url.strip().partition("?")
        last = path.removesuffix("/").removesuffix("/_search").rpartition("/")[2]
        if re.fullmatch("([A-Z][a-z]+)+", last):
            self.searched = last
        # Those of a search for a Patient choose the person, not their resources.
        for name, values in parse_qsl(query) if self.searched != "Patient" else ():
            if not (_NO_FILTER.fullmatch(name) or _FROM_THE_START.fullmatch(f"{name}={values}")):
                chosen = {value.rpartition("|")[2] for value in values.split(",")}
                # A repeated parameter narrows a search.
                self.filters[name] = self.filters.get(name, chosen) & chosen

    def lists(self, kinds: Collection[str]) -> bool:
        return self.searched in kinds or not self.held.isdisjoint(kinds)

    def gaps(self, kinds: Collection[str], excused: Collection[str]) -> Iterator[str]:
        """Each reason why it may lack resources of these kinds."""
        is_about_others = self.searched or (self.is_search and self.held and "Bundle" not in self.held)
        if is_about_others and not self.lists(kinds):
            return
        for issue in self.issues:
            if is_failure(issue) or issue.get("code") in _CUT_SHORT:
                yield "the search did not finish"
            elif withheld := _withheld(issue, kinds, excused):
                yield withheld
        if self.is_masked:
            yield "the EHR withheld some entries"
        if self.is_partial:
            yield "only part of the search's results was supplied"


@dataclass(frozen=True)
class Completeness:
    """What a record's Bundles vouch for, taken together."""

    coverages: Sequence[Coverage] = ()
    # Sub-types that the operator has said an EHR may withhold.
    excused: Collection[str] = ()
    ended_search_failed: bool = False
    # The variables whose results were asked for only within their look-back.
    dated: Collection[str] = ()

    def gap(self, kinds: Collection[str]) -> str | None:
        """Why there may be more resources of these kinds than were supplied."""
        return next((gap for each in self.coverages for gap in each.gaps(kinds, self.excused)), None)

    def why_not_whole(self, kinds: Collection[str], counts_ended: bool = False) -> str | None:
        """Why something that is not listed may still be there. None if absence has been shown."""
        noun = "conditions" if kinds == CONDITIONS else "medications"
        filters = [each.filters for each in self.coverages if each.lists(kinds)]
        if gap := self.gap(kinds):
            return f"not found, but {gap}"
        if not filters:
            return f"the full list of {noun} was not supplied"
        if not _are_whole(filters, kinds):
            names = sorted({clean_text(name) for each in filters for name in each})[:3]
            return f"not found, but the search for {noun} was filtered by {', '.join(map(quote, names))}"
        if counts_ended and self.ended_search_failed:
            return "not found, but the search for conditions that have ended failed"
        return None


def is_failure(issue: Element) -> bool:
    return issue.get("severity") in ("error", "fatal")


def _are_whole(filters: Sequence[dict[str, set[str]]], kinds: Collection[str]) -> bool:
    if kinds == MEDICATIONS:
        return any(not each or (each.keys() == {"status"} and "active" in each["status"]) for each in filters)
    # No filter by status will do: a diagnosis made at an encounter often has none.
    categories = {name for each in filters if each.keys() == {"category"} for name in each["category"]}
    return not all(filters) or categories >= _STANDARD_CATEGORIES


def _withheld(issue: Element, kinds: Collection[str], excused: Collection[str]) -> str | None:
    details = child(issue, "details")
    is_epics = any(coding.get("code") in _EPIC_WITHHELD for coding in children(details, "coding"))
    if not (is_epics or issue.get("code") in _WITHHELD):
        return None
    named = list(_SUB_TYPE.finditer(f"{text(issue, 'diagnostics')}. {text(details, 'text')}"))
    harmless = {name.casefold() for name in excused}
    for each in named:
        name = clean_text(each["name"])
        if each["kind"] in kinds and harmless.isdisjoint(
            {name.casefold(), f"{each['kind']} - {name}".casefold()}
        ):
            return f"the EHR withheld its entries of the type {quote(name)}"
    return None if named else "the EHR withheld some entries"
