"""Text columns as codes, so that each distinct spelling is read once, and a whole column at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bedside.data import (
    INVISIBLE_PATTERN,
    MAX_MAGNITUDE,
    MINUS_PATTERN,
    MISSING_MARKS,
    NUMBER_PATTERNS,
    POSSIBLE_MISSING_MARKS,
    THOUSANDS_PATTERNS,
    Flags,
    Floats,
    Ints,
)

_CELLS_AT_ONCE = 1_000_000
_MAX_MARK_BYTES = max(len(mark.encode()) for mark in MISSING_MARKS | POSSIBLE_MISSING_MARKS)


class Lexicon:
    """Distinct texts, each read as a number or a missing mark by the rules of `bedside.data.cells`."""

    def __init__(self, texts: pl.Series) -> None:
        self.texts = texts
        plain = texts
        if texts.str.contains(r"[^ -~]|^ | $|  ").any():
            plain = (
                texts.str.normalize("NFKC")
                .str.replace_all(INVISIBLE_PATTERN, "")
                .str.replace_all(MINUS_PATTERN, "-")
            )
            plain = plain.str.replace_all(r"\s+", " ").str.strip_chars()
        is_short = plain.str.len_bytes() <= _MAX_MARK_BYTES
        short = plain.filter(is_short).str.to_lowercase()
        self.is_missing: Flags = np.zeros(len(plain), dtype=np.bool_)
        self.may_be_gap: Flags = self.is_missing.copy()
        self.is_missing[is_short.to_numpy()] = short.is_in(MISSING_MARKS).to_numpy()
        self.may_be_gap[is_short.to_numpy()] = short.is_in(POSSIBLE_MISSING_MARKS).to_numpy()
        self.point = _parse_numbers(plain, ".")
        self.comma = _parse_numbers(plain, ",")
        self.is_number: Flags = ~(np.isnan(self.point) & np.isnan(self.comma))
        self.is_ambiguous: Flags = (self.point < self.comma) | (self.point > self.comma)

    def spellings(self, entries: Ints) -> list[str]:
        return self.texts.gather(entries).to_list() if len(entries) else []

    def numbers(self, entries: Ints, mark: str | None) -> Floats:
        """These entries' values with this decimal mark or, where that makes no number, with the other."""
        first, second = (self.comma, self.point) if mark == "," else (self.point, self.comma)
        return np.where(np.isnan(first[entries]), second[entries], first[entries])

    def marks_shown(self, entries: Ints) -> set[str]:
        """The decimal marks without which some of these texts would not be numbers."""
        has_point = ~np.isnan(self.point[entries])
        has_comma = ~np.isnan(self.comma[entries])
        shown = {".": has_point & ~has_comma, ",": has_comma & ~has_point}
        return {mark for mark, cells in shown.items() if cells.any()}


def _parse_numbers(plain: pl.Series, mark: str) -> Floats:
    matches = plain.str.contains(NUMBER_PATTERNS[mark])
    digits = (
        plain.filter(matches)
        .str.replace_all(THOUSANDS_PATTERNS[mark], "")
        .str.replace(",", ".", literal=True)
    )
    values = np.full(len(plain), np.nan)
    values[matches.to_numpy()] = digits.cast(pl.Float64).to_numpy()
    values[np.abs(values) > MAX_MAGNITUDE] = np.nan
    return values


class Text(NamedTuple):
    """A column of text. Neighbouring columns of a short table share a lexicon."""

    lexicon: Lexicon
    codes: NDArray[np.unsignedinteger]

    def tally(self) -> tuple[Ints, Ints, Ints]:
        """The lexicon's entries that the column uses, each row's place among those, and their counts."""
        size = len(self.lexicon.is_missing)
        if size > len(self.codes) + 1:
            return np.unique(self.codes.astype(np.int64), return_inverse=True, return_counts=True)
        codes = self.codes.astype(np.int64)
        counts = np.bincount(codes, minlength=size)
        entries = np.flatnonzero(counts)
        places = codes if len(entries) == size else (np.cumsum(counts > 0) - 1)[codes]
        return entries, places, counts[entries]


# A series here holds numbers.
Cells: TypeAlias = pl.Series | Text


def encode(columns: Sequence[pl.Series]) -> list[Cells]:
    """The columns, with each one of text replaced by codes into a lexicon."""
    is_text = [cells.dtype == pl.String for cells in columns]
    texts = _texts([cells for cells, text in zip(columns, is_text, strict=True) if text])
    return [next(texts) if text else cells for cells, text in zip(columns, is_text, strict=True)]


def floats(cells: pl.Series) -> Floats:
    return cells.to_numpy().astype(np.float64, copy=False)


def _texts(columns: Sequence[pl.Series]) -> Iterator[Text]:
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns[0])))
    for start in range(0, len(columns), step):
        block = columns[start : start + step]
        lexicon, codes = as_text(pl.concat(block))
        yield from (Text(lexicon, part) for part in codes.reshape(len(block), -1))


def as_text(cells: pl.Series) -> Text:
    # Polars' default categories are shared by the process, so their codes would not start from zero.
    coded = cells.fill_null("").cast(pl.Categorical(pl.Categories.random()))
    distinct = coded.unique()
    texts = distinct.cast(pl.String).gather(distinct.to_physical().arg_sort())
    return Text(Lexicon(texts), coded.to_physical().to_numpy())
