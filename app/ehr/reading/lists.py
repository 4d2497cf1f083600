"""What lists of conditions and of medications share: their codes, and when they show an absence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

from app.ehr.reading.bundles import Entry
from app.ehr.reading.elements import Element, child, children, codes, is_masked, text, words
from app.ehr.reading.findings import Finding, Found, Unknown
from bedside.cells import tidy
from bedside.fhir.bound import Bound
from bedside.fhir.codes import system_of

_STAND_INS = ("data-absent-reason", "NullFlavor", "2.16.840.1.113883.5.1008")


class Item(NamedTuple):
    """An entry of a list, with what it is an entry for."""

    entry: Entry
    codes: list[str]
    name: str
    # The record does not show what it is, so it could be anything.
    is_hidden: bool

    @classmethod
    def of(cls, entry: Entry, holder: Element, field: str) -> Self:
        concept, given = child(holder, field), codes(holder, field)
        real = [code for code in given if not system_of(code).endswith(_STAND_INS)]
        name = tidy(text(concept, "text") or next(iter(words(holder, field, "display") or real), ""))
        reasons = [code.rpartition("|")[2] for code in given if code not in real]
        for part in concept, *children(concept, "coding"):
            reasons += [text(extension, "valueCode") for extension in children(part, "extension")]
        is_withheld = is_masked(entry.resource) or "masked" in reasons or "MSK" in reasons
        # A stand-in's display, such as "Unknown", names nothing.
        is_nameless = not real and not (text(concept, "text") if given else name)
        return cls(entry, real, name, is_withheld or is_nameless)

    def matches(self, bound: Bound) -> bool:
        return any(code in bound.codes for code in self.codes)

    def can_match(self, bound: Bound) -> bool:
        return any(system_of(code) in bound.codes.systems for code in self.codes)


def absence(bound: Bound, items: Sequence[Item], doubt: str | None) -> Finding:
    """For a variable that no item is a case of. `doubt` is why the list may not be whole."""
    if doubt:
        return Unknown(doubt)
    if any(item.is_hidden for item in items):
        return Unknown("not found, but the record hides what one of its entries is")
    if items and not any(item.can_match(bound) for item in items):
        return Unknown("the record's entries have no codes of a system that the model knows")
    return Found(bound.levels["absent"])


def unchecked(bound: Bound, items: Sequence[Item]) -> Iterator[str]:
    """The names of the items that only a person can tell from this variable's."""
    return (item.name for item in items if not (item.is_hidden or item.can_match(bound)))
