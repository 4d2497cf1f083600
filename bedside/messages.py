"""Pieces of the messages that tell users what was wrong."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from itertools import islice

from bedside.cells import fold

_LONGEST_QUOTE = 60
# Comparing a name closely takes tens of microseconds, and an omic table has 50,000 of them.
_MOST_COMPARED = 200


def quote(text: str) -> str:
    shown = text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "…"
    # JSON can carry half a surrogate pair, which no response could encode.
    return "'" + shown.encode(errors="replace").decode() + "'"


def listing(texts: Collection[str], most: int = 12) -> str:
    shown = ", ".join(map(quote, islice(texts, most)))
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def nearest(name: str, names: Iterable[str], likeness: float = 0.6) -> str | None:
    """The name that was probably meant."""
    typed = fold(name[: 2 * _LONGEST_QUOTE])
    folded = {other.casefold(): other for other in names}
    candidates = list(folded)
    if len(candidates) > _MOST_COMPARED:
        pairs = [typed[start : start + 2] for start in range(min(len(typed) - 1, 16))]
        candidates.sort(key=lambda other: (-sum(map(other.__contains__, pairs)), len(other)))
    matches = get_close_matches(typed, candidates[:_MOST_COMPARED], n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def suggestion(name: str, names: Collection[str]) -> str:
    meant = nearest(name, names)
    return f"Did you mean {quote(meant)}?" if meant else f"The choices are {listing(names)}."
