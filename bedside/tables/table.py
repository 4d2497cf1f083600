"""A file's cells under their column names, before anything is made of them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from bedside.data import fold_case
from bedside.tables import limits
from bedside.tables.options import NO_READING_OPTIONS, ReadingOptions

# The ways in which programs write a blank. Taking one as unknown changes nothing, so it needs no note.
BLANKS = frozenset(["", "na", "n/a", "nan", "null", "?", ".", "<na>", "\\n"])
_CELLS_AT_ONCE = 500_000
_MIN_ROWS_AT_ONCE = 100


def name_key(name: str) -> str:
    """A column's name without its case or separators."""
    return re.sub(r"[\W_]+", "", folded := fold_case(name)) or folded


class TableHints(NamedTuple):
    """What a reader is told of the table that it is to find."""

    # The keys of names that the header should have. They help to find it, and the sheet.
    names: frozenset[str]
    # Picks the columns whose cells keep their spelling, even if they are numbers.
    keeps_text: Callable[[str], bool]
    # Every row below the header keeps its place, so that results can be laid beside the file.
    keeps_rows: bool
    options: ReadingOptions

    def expects(self, name: str) -> bool:
        return name_key(name) in self.names


@dataclass(frozen=True)
class ColumnMetadata:
    """What a format itself says of a column, as SPSS, Stata, SAS and Parquet can."""

    label: str | None = None
    # The name of each code. The cells keep their codes, and every code that is not `missing` has a name.
    levels: Mapping[str, str] = field(default_factory=dict)
    # Codes for a missing value. The cells still hold them.
    missing: tuple[str, ...] = ()
    # The column numbers or names the rows, as a data frame's index does.
    is_index: bool = False
    # What the column's type settles. A date's cells are ISO 8601 text, a duration's are numbers in `unit`,
    # and a category's are its levels, even where those are numbers.
    kind: Literal["date", "duration", "category"] | None = None
    # A duration's unit, as a UCUM code. A reader gives "s", "min", "h" or "d".
    unit: str | None = None
    # An ordered category's levels, lowest first, as its cells spell them.
    order: tuple[str, ...] = ()


NOTHING_DECLARED = ColumnMetadata()


class TypedColumn(NamedTuple):
    cells: pl.Series
    declared: ColumnMetadata = NOTHING_DECLARED


@dataclass
class Table:
    # Tidied. A column with no name has "".
    names: list[str]
    # Text, or numbers where the file leaves no doubt of them. A blank is null.
    columns: list[pl.Series]
    # Sentences about parts of the file that are not the table, such as a title.
    notices: list[str] = field(default_factory=list)
    # Why a row's cells cannot be matched with the columns, by row.
    broken: Mapping[int, str] = field(default_factory=dict)
    # Where rows are kept: what each is that holds no patient, such as "a summary of the rows above".
    non_patient_rows: Mapping[int, str] = field(default_factory=dict)
    # None where the format is not separated text.
    separator: str | None = None
    # Of the columns that came as numbers from text: any decimal mark they showed, and their missing marks.
    decimal: str | None = None
    marks: Mapping[int, str] = field(default_factory=dict)
    # By column.
    declared: Mapping[int, ColumnMetadata] = field(default_factory=dict)
    # The folded names that several columns had. The later ones have been renamed.
    repeated: frozenset[str] = frozenset()
    # The sheet, separator, encoding and header row in use, whether stated or guessed.
    read_as: ReadingOptions = NO_READING_OPTIONS

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0


def text_columns(rows: Iterable[Sequence[str | None]]) -> list[pl.Series]:
    """Rows of text as columns. No row may be shorter than the one before it.

    They are converted a part at a time, to keep few Python strings alive.
    """
    parts: list[list[pl.Series]] = []
    waiting: list[Sequence[str | None]] = []
    for height, row in enumerate(rows, 1):
        waiting.append(row)
        # Each part costs a call for each column, so a wide table is taken in larger parts.
        if len(waiting) * len(row) >= _CELLS_AT_ONCE and len(waiting) >= _MIN_ROWS_AT_ONCE:
            limits.check_shape(height, len(row))
            parts.append(_part(waiting))
            waiting.clear()
    if waiting:
        parts.append(_part(waiting))
    return [
        pl.concat([part[k] if k < len(part) else part[0].clear(len(part[0])) for part in parts])
        for k in range(len(parts[-1]) if parts else 0)
    ]


def _part(rows: Sequence[Sequence[str | None]]) -> list[pl.Series]:
    height = len(rows)
    width = max(1, len(rows[-1]))
    cells: list[str | None] = []
    for row in rows:
        cells += row
        if len(row) < width:
            cells += [None] * (width - len(row))
    by_column = pl.Series(cells, dtype=pl.String).replace("", None)
    by_column = by_column.gather(np.arange(len(cells)).reshape(height, width).T.ravel())
    return [by_column.slice(start, height) for start in range(0, len(cells), height)]
