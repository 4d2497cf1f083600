"""Finding a column by what someone called it."""

import re
from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from functools import cached_property

from bedside.data.cells import fold_case
from bedside.data.text import listing, quote

# A sign at the end is no separator: CD4+ and CD4- are two things.
_SEPARATORS = re.compile(r"[\s_.,:/()\[\]?]+|-+(?=\w)")
_BETWEEN_WORDS = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")
# Comparing a name closely takes tens of microseconds, and an omic table has 50,000 of them.
_MAX_COMPARED = 200
_MAX_COMPARED_LENGTH = 120


def words_of(name: str) -> str:
    """A name's words, in lower case: `patient id` for both `PatientID` and `patient_id`."""
    return _BETWEEN_WORDS.sub(" ", name).strip().lower()


class NameLookup:
    """Finds a column by its name or, failing that, its label. An ambiguous spelling finds none."""

    def __init__(self, names: Sequence[str], labels: Iterable[tuple[int, str]] = ()) -> None:
        self._names = names
        self._labels = labels
        self._folded = {fold_case(name): place for place, name in reversed(list(enumerate(names)))}

    def find(self, name: str) -> int | None:
        """The column's place, whatever the case and the separators."""
        place = self._folded.get(fold_case(name))
        return self._loose.get(_loose_key(name)) if place is None else place

    @cached_property
    def _loose(self) -> dict[str, int | None]:
        return _by_key(self._labels) | _by_key(enumerate(self._names)) | {"": None}


def _loose_key(name: str) -> str:
    # Digits that were apart stay apart: `v1_1` is not `v11`, nor is `PM2.5` `PM25`.
    return _SEPARATORS.sub("", re.sub(r"(?<=\d)[\s_.\-]+(?=\d)", "|", fold_case(name)))


def _by_key(names: Iterable[tuple[int, str]]) -> dict[str, int | None]:
    places: dict[str, int | None] = {}
    for place, name in names:
        key = _loose_key(name)
        places[key] = place if places.get(key, place) == place else None
    return places


def closest_name(name: str, names: Iterable[str], likeness: float = 0.6) -> str | None:
    """The name most like the one given, or None if none is like enough."""
    typed = fold_case(name[:_MAX_COMPARED_LENGTH])
    folded = {other.casefold(): other for other in names}
    candidates = list(folded)
    if len(candidates) > _MAX_COMPARED:
        pairs = [typed[start : start + 2] for start in range(min(len(typed) - 1, 16))]
        candidates.sort(key=lambda other: (-sum(map(other.__contains__, pairs)), len(other)))
    matches = get_close_matches(typed, candidates[:_MAX_COMPARED], n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def suggestion(name: str, names: Collection[str]) -> str:
    """A sentence that offers the closest name, or else lists the choices."""
    meant = closest_name(name, names)
    return f"Did you mean {quote(meant)}?" if meant else f"The choices are {listing(names)}."
