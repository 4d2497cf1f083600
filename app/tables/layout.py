"""Finding the table among what surrounds it: titles, a row of units, empty rows, totals."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import isclose, isnan
from typing import NamedTuple

import polars as pl

from app.tables import limits
from app.tables.table import Table
from models.cells import MISSING, fold, readings, tidy
from models.errors import BadInput
from models.messages import counted, quote

# The header is looked for among this many rows.
HEAD_ROWS = 50
# A row is judged by its first cells, so that a wide table costs no more than a narrow one.
_CELLS_JUDGED = 300
_UNIT = re.compile(
    r"[(\[].*[)\]]|[^\d\s]*/\S+|.*10\^.*|%|°.?|[kmµμnp]?[gl]|[cmk]?m2?|mm ?hg|mm\[hg\]|kpa|bpm|fl|m?s|min|h"
    r"|(year|yr|month|week|day|hour|unit)s?"
)
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|gesamt)\b.{0,20}")

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    names: list[str]
    # How many rows come before the first row of data.
    depth: int
    notices: list[str]
    # How many of the expected names it has.
    matches: int


def find_header(head: Rows, expected: Collection[str]) -> Header:
    """`expected` holds folded names that the header should have, such as the outcome's."""
    filled = [sum(1 for cell in row if cell.strip()) for row in head]
    if not any(filled):
        raise BadInput("The file is empty.", "file")
    matches = [len({fold(cell) for cell in row if cell}.intersection(expected)) for row in head]
    best = [row for row, count in enumerate(matches) if count == max(matches)]
    fullest = max(filled[row] for row in best)
    place = next(row for row in best if 2 * filled[row] > fullest)
    if not matches[place] and place + 1 < len(head) and _names_groups(head[place], head[place + 1]):
        place += 1
    if _is_data(head[place], head[place + 1 :], named=matches[place] > 0):
        raise BadInput(
            "The file has no header row: its first row holds values. Add a row that names each column.",
            "file",
        )
    notices = []
    if above := sum(map(bool, filled[:place])):
        notices.append(f"Skipped {counted(above, 'row')} above the header, which is row {place + 1}.")
    depth = place + 1
    if depth < len(head) and _holds_units(head[depth]):
        depth += 1
        notices.append(f"Skipped row {depth}, which holds units. Units are taken from the dictionary.")
    return Header([tidy(cell) for cell in head[place]], depth, notices, matches[place])


def _is_number(cell: str) -> bool:
    return not isnan(readings(cell).under("."))


def _names_groups(row: Sequence[str], below: Sequence[str]) -> bool:
    names, below = [cell for cell in row[:_CELLS_JUDGED] if cell.strip()], below[:_CELLS_JUDGED]
    is_whole = len(set(below) - {""}) == len(below) and not any(map(_is_number, below))
    return is_whole and len(set(names)) < len(below) - 1


def _is_data(row: Sequence[str], below: Rows, named: bool) -> bool:
    cells = {k: cell for k, cell in enumerate(row) if fold(cell) not in MISSING}
    words = (k for k, cell in cells.items() if not _is_number(cell))
    if named:
        return next(words, None) is None
    # A column's name is not also one of its values.
    return bool(cells) and all(any(other[k : k + 1] == [cells[k]] for other in below) for k in words)


def _holds_units(row: Sequence[str]) -> bool:
    cells = [cell for cell in map(fold, row[:_CELLS_JUDGED]) if cell not in MISSING and cell != "-"]
    # M and L are also a sex and a side.
    units = sum(1 for cell in cells if _UNIT.fullmatch(cell) and not (len(cell) == 1 and cell.isalpha()))
    return 2 * units > len(cells) and not any(map(_is_number, cells))


def trim(table: Table) -> Table:
    """Drop empty rows, empty columns without a name, and a row of totals. Then every column has its own name."""
    limits.check_shape(len(table), len(table.names))
    table = _without_totals(_without_empty_rows(table))
    if not len(table):
        raise BadInput("The file has no rows of data.", "file")
    kept = [k for k, name in enumerate(table.names) if name or not _blanks(table.columns[k]).all()]
    names = [table.names[k] or f"unnamed column {k + 1}" for k in kept]
    limits.check(max(map(len, names), default=0), limits.MAX_NAME_LENGTH, "characters in a column's name")
    folded = [fold(name) for name in names]
    if len(set(folded)) < len(folded):
        repeated = Counter(folded).most_common(1)[0][0]
        first, second, *_ = (k for k, name in enumerate(folded) if name == repeated)
        raise BadInput(
            f"Columns {kept[first] + 1} and {kept[second] + 1} have the same name, {quote(names[first])}. "
            "Rename or remove one.",
            "file",
        )
    marks = {place: table.marks[k] for place, k in enumerate(kept) if k in table.marks}
    return replace(table, names=names, columns=[table.columns[k] for k in kept], marks=marks)


def _blanks(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()


def _without_empty_rows(table: Table) -> Table:
    if table.broken or not table.columns:
        return table
    empty = _blanks(table.columns[0]).arg_true()
    for cells in table.columns[1:]:
        if empty.is_empty():
            return table
        empty = empty.filter(_blanks(cells.gather(empty)))
    kept = pl.repeat(True, len(table), eager=True).scatter(empty, False)
    return replace(table, columns=[cells.filter(kept) for cells in table.columns])


def _without_totals(table: Table) -> Table:
    if len(table) < 3:
        return table
    columns = table.columns[:_CELLS_JUDGED]
    # "Total" is also a kind of operation, so the label must be the only one, and a cell must add up.
    labelled = (
        cells.dtype == pl.String
        and _TOTAL.fullmatch(fold(cells[-1] or ""))
        and (cells == cells[-1]).sum() == 1
        for cells in columns
    )
    if not any(labelled) or not any(map(_ends_with_its_sum, columns)):
        return table
    notices = [*table.notices, "Skipped the last row, which holds totals."]
    return replace(table, columns=[cells.head(-1) for cells in table.columns], notices=notices)


def _ends_with_its_sum(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.String).str.replace(",", ".").str.strip_chars().cast(pl.Float64, strict=False)
    above = numbers.head(-1)
    return bool(numbers[-1]) and (above != 0).sum() > 1 and isclose(above.sum(), numbers[-1], rel_tol=1e-4)
