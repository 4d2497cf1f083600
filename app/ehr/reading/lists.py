"""What lists of conditions and of medications share: their codes, and when they show an absence."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from app.ehr.reading.bundles import Entry
from app.ehr.reading.elements import codes, is_masked, words
from app.ehr.reading.findings import Finding, Found, Unknown
from app.http.elements import Element, child, children, text
from bedside.data import BoundVariable, clean_text, code_system_of

_STAND_INS = ("data-absent-reason", "NullFlavor", "2.16.840.1.113883.5.1008")


class Item:
    """An entry of a list. The `field` of `holder` says what it is an entry for."""

    def __init__(self, entry: Entry, holder: Element, field: str) -> None:
        self.entry = entry
        self._holder = holder
        self._field = field
        given = codes(holder, field)
        self.codes = [code for code in given if not code_system_of(code).endswith(_STAND_INS)]
        self._stand_ins = [code for code in given if code not in self.codes]

    @property
    def name(self) -> str:
        written = text(child(self._holder, self._field), "text")
        # A stand-in's display, such as "Unknown", names nothing.
        displays = [] if self._stand_ins else words(self._holder, self._field, "display")
        return clean_text(next(filter(None, (written, *displays, *self.codes)), ""))

    @cached_property
    def is_hidden(self) -> bool:
        """The record does not show what it is, so it could be anything."""
        concept = child(self._holder, self._field)
        codings = [] if self.codes else children(concept, "coding")
        parts = [concept, *codings, *(child(coding, "_code") for coding in codings)]
        extensions = [each for part in parts for each in children(part, "extension")]
        reasons = [code.rpartition("|")[2] for code in self._stand_ins] + [
            text(each, "valueCode") for each in extensions
        ]
        is_withheld = "masked" in reasons or "MSK" in reasons or is_masked(self.entry.resource)
        return is_withheld or not (self.codes or self.name)

    def matches(self, bound: BoundVariable) -> bool:
        return any(code in bound.codes for code in self.codes)

    def can_match(self, bound: BoundVariable) -> bool:
        return any(code_system_of(code) in bound.codes.systems for code in self.codes)


def absence(bound: BoundVariable, items: Sequence[Item], why_not_whole: str | None) -> Finding:
    """The finding for a variable that no item on the list matches."""
    if why_not_whole:
        return Unknown(why_not_whole)
    if any(item.is_hidden for item in items):
        return Unknown("not found, but the record hides what one of its entries is")
    if items and not any(item.can_match(bound) for item in items):
        return Unknown("the record's entries have no codes of a system that the model knows")
    return Found(bound.levels["absent"])


def unchecked(bound: BoundVariable, items: Sequence[Item]) -> Iterator[str]:
    """The names of the items that only a person can tell from this variable's."""
    return (item.name for item in items if not (item.can_match(bound) or item.is_hidden))
