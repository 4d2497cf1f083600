"""Settling whether `1,234` and `1.234` are a little over one or a little over a thousand."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bedside.data import Ints, number_text, parse_number, quote
from bedside.tables.lexicon import Cells, Lexicon, Text
from bedside.tables.table import Table


class DecimalMark(NamedTuple):
    # None if the column's ambiguous cells cannot be settled.
    mark: str | None
    # An ambiguous cell, if the column itself did not settle it.
    example: str | None = None

    def notice(self, name: str) -> str | None:
        if self.mark is None or self.example is None:
            return None
        value = number_text(parse_number(self.example).with_decimal(self.mark))
        return (
            f"{quote(self.example)} in {quote(name)} is ambiguous. It was read as {value}, because the "
            f"file's other columns have a decimal {'point' if self.mark == '.' else 'comma'}."
        )

    def notice_without_cell(self, name: str) -> str | None:
        """The notice for a file of patients. It outlasts a row that is erased, so it quotes none."""
        if self.mark is None or self.example is None:
            return None
        return (
            f"Some numbers in {quote(name)} are ambiguous. They were read with a decimal "
            f"{'point' if self.mark == '.' else 'comma'}, like the file's other columns."
        )


class DecimalMarks:
    """Decides each column's decimal mark, from its own cells or else from the rest of the file."""

    def __init__(self, table: Table, columns: Iterable[Cells]) -> None:
        self._table = table
        self._texts = [cells for cells in columns if isinstance(cells, Text)]

    def settle(self, lexicon: Lexicon, entries: Ints) -> DecimalMark:
        """The decimal mark of a column that uses these entries."""
        ambiguous = entries[lexicon.is_ambiguous[entries]]
        if not len(ambiguous):
            return DecimalMark(".")
        separator = self._table.separator
        with_comma = ambiguous[np.abs(lexicon.point[ambiguous]) > np.abs(lexicon.comma[ambiguous])]
        (example,) = lexicon.spellings((with_comma if len(with_comma) else ambiguous)[:1])
        shown = lexicon.marks_shown(entries)
        # Where decimal commas are out of place, one of them is a slip, and must not make 1.234 a thousand.
        if separator in (",", None) and len(with_comma) < len(ambiguous):
            is_clear = not len(with_comma) and ("." in (shown or self._shown) or not (shown or self._shown))
            return DecimalMark(".") if is_clear or shown == {"."} else DecimalMark(None, example)
        if shown:
            return DecimalMark(shown.pop()) if len(shown) == 1 else DecimalMark(None, example)
        # A point is a decimal point unless something in the file speaks of the other custom.
        if not len(with_comma) and "," not in self._shown and (separator != ";" or self._shown):
            return DecimalMark(".")
        return DecimalMark(min(self._shown) if len(self._shown) == 1 else None, example)

    def commas_are_out_of_place(self) -> bool:
        return "." in self._shown or self._table.separator in (",", None)

    @cached_property
    def _shown(self) -> set[str]:
        """The marks that the file's columns of numbers show."""
        shown = {self._table.decimal} if self._table.decimal else set()
        for cells in self._texts:
            lexicon = cells.lexicon
            entries, _, counts = cells.tally()
            if 2 * counts[lexicon.is_number[entries]].sum() > counts[~lexicon.is_missing[entries]].sum():
                shown |= lexicon.marks_shown(entries)
        return shown
