"""Settling whether `1,234` and `1.234` are a little over one or a little over a thousand."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bedside.data import Ints, number_text, parse_number, quote
from bedside.tables.lexicon import Cells, Lexicon, Text
from bedside.tables.table import Table


class Settled(NamedTuple):
    # None if the column's doubtful cells are truly ambiguous.
    mark: str | None
    # A doubtful cell, if the column itself did not settle it.
    example: str | None = None

    def notice(self, name: str) -> str | None:
        if self.mark is None or self.example is None:
            return None
        value = number_text(parse_number(self.example).under(self.mark))
        return (
            f"{quote(self.example)} in {quote(name)} is ambiguous. It was read as {value}, because the "
            f"file's other columns have a decimal {'point' if self.mark == '.' else 'comma'}."
        )


class Decimals:
    def __init__(self, table: Table, columns: Iterable[Cells]) -> None:
        self._table = table
        self._texts = [cells for cells in columns if isinstance(cells, Text)]

    def settle(self, lexicon: Lexicon, entries: Ints) -> Settled:
        """The decimal mark of a column that uses these entries."""
        doubtful = entries[lexicon.in_doubt[entries]]
        if not len(doubtful):
            return Settled(".")
        separator = self._table.separator
        with_comma = doubtful[np.abs(lexicon.point[doubtful]) > np.abs(lexicon.comma[doubtful])]
        (example,) = lexicon.spellings((with_comma if len(with_comma) else doubtful)[:1])
        shown = lexicon.marks_shown(entries)
        # Where decimal commas are out of place, one of them is a slip, and must not make 1.234 a thousand.
        if separator in (",", None) and len(with_comma) < len(doubtful):
            is_clear = not len(with_comma) and ("." in (shown or self._shown) or not (shown or self._shown))
            return Settled(".") if is_clear or shown == {"."} else Settled(None, example)
        if shown:
            return Settled(shown.pop()) if len(shown) == 1 else Settled(None, example)
        # A point is a decimal point unless something in the file speaks of the other custom.
        if not len(with_comma) and "," not in self._shown and (separator != ";" or self._shown):
            return Settled(".")
        return Settled(min(self._shown) if len(self._shown) == 1 else None, example)

    def commas_are_out_of_place(self) -> bool:
        return "." in self._shown or self._table.separator in (",", None)

    @cached_property
    def _shown(self) -> set[str]:
        """The marks that the file's columns of numbers show."""
        shown = {self._table.decimal} if self._table.decimal else set()
        for cells in self._texts:
            lexicon = cells.lexicon
            (entries, _, counts) = cells.tally()
            if 2 * counts[lexicon.is_number[entries]].sum() > counts[~lexicon.is_missing[entries]].sum():
                shown |= lexicon.marks_shown(entries)
        return shown
