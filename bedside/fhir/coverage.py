"""Deciding whether a list is complete, so that what is not on it is absent."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import parse_qsl

from bedside.data import clean_text, quote
from bedside.elements import Element, child, children, text
from bedside.events import microseconds
from bedside.fhir.observations import VALID_STATUSES, written_time
from bedside.fhir.times import AsOf
from bedside.kernels.window_terms import HOUR, NO_TIME

CONDITIONS = frozenset({"Condition"})
MEDICATIONS = frozenset({"MedicationRequest", "MedicationStatement"})
PARTIAL = "only part of the search's results was supplied"
# So many results in order show that a server sorts as it was asked to.
PROOF_OF_ORDER = 20

_LIST_NAMES = {
    "Observation": "results",
    "Condition": "conditions",
    "MedicationRequest": "medications",
    "Procedure": "procedures",
    "Encounter": "encounters",
    "MedicationAdministration": "doses given",
}
_DATE_FILTERS = ("date", "effective-time")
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
    starts_late: bool = False
    is_masked: bool = False
    # Each limit on the time that was searched, such as `ge2024-03-01`.
    dates: list[str] = field(default_factory=list)
    # The parameters of each scope that the search was made under. None if one of them has none.
    access_limits: Sequence[Mapping[str, str]] | None = None
    pages: list[list[Element]] = field(default_factory=list)

    def note_address(self, url: str) -> None:
        path, _, query = url.strip().partition("?")
        last = path.removesuffix("/").removesuffix("/_search").rpartition("/")[2]
        if re.fullmatch("([A-Z][a-z]+)+", last):
            self.searched = last
        # Those of a search for a Patient choose the person, not their resources.
        for name, values in parse_qsl(query) if self.searched != "Patient" else ():
            if name in _DATE_FILTERS:
                self.dates.append(values)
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
        if self._is_denied:
            yield f"Bedside was not given access to all the {_LIST_NAMES.get(self.searched, 'medications')}"
        if self.is_partial:
            yield PARTIAL

    @property
    def _is_denied(self) -> bool:
        if self.access_limits is None:
            return False
        by_category = [each["category"] for each in self.access_limits if each.keys() == {"category"}]
        if self.searched == "Observation":
            # A test has one category, so any result shows that it is among those allowed.
            return not (by_category and "Observation" in self.held)
        names = {name.rpartition("|")[2] for each in by_category for name in each.split(",")}
        return not (self.searched == "Condition" and names >= _STANDARD_CATEGORIES)

    def is_whole_since(self, since: int, as_of: AsOf, min_results: int) -> bool:
        """Whether the results run newest first and go back beyond a time, so that the rest are older."""
        if self.searched not in ("", "Observation") or self.starts_late:
            return False
        stamps = ([as_of.stamp(written_time(each)) for each in page] for page in self.pages)
        pages = [times for page in stamps if (times := [time for time in page if time != NO_TIME])]
        # Oracle Health puts each page after the one before, in no order within it.
        runs = pages if len(pages) > 1 else [[time] for page in pages for time in page]
        if sum(map(len, runs)) < min_results or any(min(new) < max(old) for new, old in pairwise(runs)):
            return False
        return min(runs[-1]) < min(since, max(runs[0]))

    def is_about(self, window: "Window") -> bool:
        """Whether it may hold some of a window's events."""
        codes = self.filters.get("code")
        return codes is None or not codes.isdisjoint(window.codes | window.panels)

    def narrowing(self, window: "Window", as_of: AsOf) -> list[str]:
        """The filters that could have left out some of a window's events."""
        codes = self.filters.get("code", set())
        is_harmless = {
            "code": codes >= window.codes or not codes.isdisjoint(window.panels),
            "category": window.kind == "Observation" and window.has_events,
            "status": window.kind == "Observation" and self.filters.get("status", set()) >= {*VALID_STATUSES},
        } | dict.fromkeys(_DATE_FILTERS, all(_spares(each, window.since, as_of) for each in self.dates))
        return [name for name in self.filters if not is_harmless.get(name)]


class Window(NamedTuple):
    """The events that a variable needs every one of."""

    kind: str
    # Without their systems, as filters are kept. Those of `panels` hold its codes as components.
    codes: frozenset[str]
    panels: frozenset[str]
    since: int
    has_events: bool
    # Whether it takes just the newest, so that `since` is that one's time.
    is_newest: bool


def _spares(limit: str, since: int, as_of: AsOf) -> bool:
    """Whether a search's limit on the date leaves in everything from a time to that of the reading."""
    bound = as_of.stamp(limit[2:].replace(" ", "+"))
    if bound == NO_TIME:
        return False
    if limit.startswith(("ge", "gt")):
        # After a day means from the next one.
        return bound + (24 * HOUR if limit.startswith("gt") and "T" not in limit else 0) <= since
    whole_day = 24 * HOUR if limit.startswith("le") and "T" not in limit else 0
    return limit.startswith(("le", "lt")) and bound + whole_day >= microseconds(as_of.moment)


@dataclass(frozen=True)
class Completeness:
    """What a record's Bundles vouch for, taken together."""

    coverages: Sequence[Coverage] = ()
    # Sub-types that the operator has said an EHR may withhold.
    excused: Collection[str] = ()
    ended_search_failed: bool = False
    # The variables whose results were asked for only within their look-back.
    dated: Collection[str] = ()
    # Why the search that a variable needs could not be had, or not all of it.
    unread: Mapping[str, str] = field(default_factory=dict)

    def gap(self, kinds: Collection[str]) -> str | None:
        """Why there may be more resources of these kinds than were supplied."""
        return next((gap for each in self.coverages for gap in each.gaps(kinds, self.excused)), None)

    def doubt_of_newest(self) -> str | None:
        """Why there may be newer results. Missing pages are judged for each variable instead."""
        gaps = (gap for each in self.coverages for gap in each.gaps({"Observation"}, self.excused))
        return next((gap for gap in gaps if gap != PARTIAL), None)

    def why_not_whole(self, kinds: Collection[str], as_of: AsOf, counts_ended: bool = False) -> str | None:
        """Why something that is not listed may still be there. None if absence has been shown."""
        noun = "conditions" if kinds == CONDITIONS else "medications"
        lists = [each for each in self.coverages if each.lists(kinds)]
        filters = [each.filters for each in lists]
        if gap := self.gap(kinds):
            return f"not found, but {gap}"
        if not filters:
            return f"the full list of {noun} was not supplied"
        if not all(_are_whole(group, kinds, as_of) for group in _by_type(lists, kinds)):
            return f"not found, but {_filtered(noun, [name for each in filters for name in each])}"
        if counts_ended and self.ended_search_failed:
            return "not found, but the search for conditions that have ended failed"
        return None

    def why_window_not_whole(self, window: Window, as_of: AsOf) -> str | None:
        """Why a window may have more events than were supplied. None if it has been shown whole."""
        kinds = MEDICATIONS if window.kind == "MedicationRequest" else {window.kind}
        about = [each for each in self.coverages if each.is_about(window)]
        lists = [each for each in about if each.lists(kinds)]
        gaps = [(each, gap) for each in about for gap in self._window_gaps(each, window, kinds, as_of)]
        unfiltered = [each for each in lists if not each.narrowing(window, as_of)]
        # One whole search is enough, whatever became of another variable's search for the same codes.
        faulty = {id(each) for each, _ in gaps}
        if len(kinds) == 1 and any(each.searched and id(each) not in faulty for each in unfiltered):
            gaps = [(each, gap) for each, gap in gaps if not each.searched]
        if gaps:
            return gaps[0][1]
        noun = _LIST_NAMES[window.kind]
        if not lists:
            return f"the full list of {noun} was not supplied"
        is_by_category = kinds == CONDITIONS and _are_whole([each.filters for each in lists], kinds, as_of)
        has_each_type = {each.searched for each in lists} & {*kinds} <= {each.searched for each in unfiltered}
        if is_by_category or (unfiltered and (len(kinds) == 1 or has_each_type)):
            return None
        return _filtered(noun, [name for each in lists for name in each.narrowing(window, as_of)])

    def may_lack_newer(self, window: Window, as_of: AsOf) -> bool:
        """Whether pages that were not supplied could hold a newer result than the window's newest."""
        about = [each for each in self.coverages if each.is_about(window)]
        is_cut = [PARTIAL in self._window_gaps(each, window, {window.kind}, as_of) for each in about]
        has_whole_search = any(
            each.searched == window.kind and not cut for each, cut in zip(about, is_cut, strict=True)
        )
        return any(is_cut) and not has_whole_search

    def _window_gaps(
        self, coverage: Coverage, window: Window, kinds: Collection[str], as_of: AsOf
    ) -> Iterator[str]:
        min_results = 2 if window.is_newest else PROOF_OF_ORDER
        for gap in coverage.gaps(kinds, self.excused):
            if gap != PARTIAL or not coverage.is_whole_since(window.since, as_of, min_results):
                yield gap


def _by_type(lists: Sequence[Coverage], kinds: Collection[str]) -> list[list[dict[str, set[str]]]]:
    """The filters of the lists of each type. A whole list of statements does not vouch for the orders."""
    groups = ([each.filters for each in lists if each.lists({kind})] for kind in kinds)
    return [group for group in groups if group]


def _filtered(noun: str, filters: Sequence[str]) -> str:
    names = sorted(set(map(clean_text, filters)))[:3]
    return f"the search for {noun} was filtered by {', '.join(map(quote, names))}"


def is_failure(issue: Element) -> bool:
    return issue.get("severity") in ("error", "fatal")


def _are_whole(filters: Sequence[dict[str, set[str]]], kinds: Collection[str], as_of: AsOf) -> bool:
    if kinds == MEDICATIONS:
        # What is active today leaves out what was taken then, and has been stopped since.
        has_active = any(each.keys() == {"status"} and "active" in each["status"] for each in filters)
        return not all(filters) or (has_active and not as_of.is_past)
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
