"""What lists of conditions, medications and the like share: their codes, and when they show an absence."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from bedside.data import CodeSet, clean_text, code_system_of
from bedside.elements import Element, child, children, text
from bedside.fhir.bundles import Entry
from bedside.fhir.concepts import codes_of, is_masked

HIDDEN_ENTRY = "the record hides what one of its entries is"
UNKNOWN_SYSTEMS = "the record's entries have no codes of a system that the model knows"

_STAND_INS = ("data-absent-reason", "NullFlavor", "2.16.840.1.113883.5.1008")


class Item:
    """An entry of a list, and the CodeableConcepts that say what it is an entry for."""

    def __init__(self, entry: Entry, concepts: Sequence[Element], unsent: Sequence[str] = ()) -> None:
        self.entry = entry
        # The Medications that it refers to, and that the record lacks.
        self.unsent = unsent
        self._concepts = concepts
        given = [code for concept in concepts for code in codes_of(concept)]
        self.codes = [code for code in given if not code_system_of(code).endswith(_STAND_INS)]
        self._stand_ins = [code for code in given if code not in self.codes]

    @property
    def name(self) -> str:
        written = [text(concept, "text") for concept in self._concepts]
        # A stand-in's display, such as "Unknown", names nothing.
        displays = [] if self._stand_ins else [text(coding, "display") for coding in self._codings]
        return clean_text(next(filter(None, (*written, *displays, *self.codes)), ""))

    @property
    def _codings(self) -> list[Element]:
        return [coding for concept in self._concepts for coding in children(concept, "coding")]

    @cached_property
    def is_hidden(self) -> bool:
        """The record does not show what it is, so it could be anything."""
        codings = [] if self.codes else self._codings
        parts = [*self._concepts, *codings, *(child(coding, "_code") for coding in codings)]
        extensions = [each for part in parts for each in children(part, "extension")]
        reasons = [code.rpartition("|")[2] for code in self._stand_ins] + [
            text(each, "valueCode") for each in extensions
        ]
        is_withheld = "masked" in reasons or "MSK" in reasons or is_masked(self.entry.resource)
        return is_withheld or bool(self.unsent) or not (self.codes or self.name)

    def matches(self, wanted: CodeSet) -> bool:
        return any(code in wanted for code in self.codes)

    def can_match(self, wanted: CodeSet) -> bool:
        return any(code_system_of(code) in wanted.systems for code in self.codes)


def can_be_matched(wanted: CodeSet, items: Sequence[Item]) -> bool:
    """Whether a list would show these codes: it shows no entry, or it uses one of their systems."""
    return all(item.is_hidden for item in items) or any(item.can_match(wanted) for item in items)


def unchecked(wanted: CodeSet, items: Sequence[Item]) -> Iterator[str]:
    """The names of the items that only a person can tell from those with these codes."""
    return (item.name for item in items if not (item.can_match(wanted) or item.is_hidden))
