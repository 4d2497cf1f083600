"""A file's cells under their column names, before anything is made of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from app.tables import limits

_CELLS_AT_ONCE = 500_000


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
    # None where the format is not separated text.
    separator: str | None = None
    # Of the columns that came as numbers from text: any decimal mark they showed, and their marks for a gap.
    decimal: str | None = None
    marks: Mapping[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0


def text_columns(rows: Iterable[Sequence[str | None]]) -> list[pl.Series]:
    """Turn rows into columns a part at a time, to keep few Python strings alive. Rows never get shorter."""
    parts: list[list[pl.Series]] = []
    cells: list[str | None] = []
    width = height = 0

    def add_part() -> None:
        if cells:
            part = pl.Series(cells, dtype=pl.String).replace("", None)
            count = len(cells) // width
            by_column = part.gather(np.arange(len(cells)).reshape(count, width).T.ravel())
            parts.append([by_column.slice(start, count) for start in range(0, len(cells), count)])
            cells.clear()

    for row in rows:
        row = row or [None]
        # Each part costs a call for each column, so a wide table is taken in larger parts.
        if len(row) > width or len(cells) >= max(_CELLS_AT_ONCE, 100 * width):
            add_part()
            width = len(row)
            limits.check_shape(height, width)
        cells.extend(row)
        height += 1
    add_part()
    limits.check_shape(height, width)
    return [
        pl.concat([part[k] if k < len(part) else part[0].clear(len(part[0])) for part in parts])
        for k in range(width)
    ]
