"""Finding the table among what surrounds it: titles, a row of units, empty rows, totals."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from math import isclose, isnan
from typing import NamedTuple

import polars as pl

from bedside.cells import MISSING, fold, readings, tidy
from bedside.errors import BadInput
from bedside.messages import counted, quote
from bedside.tables import limits
from bedside.tables.table import Table

# The header is looked for among this many rows.
HEAD_ROWS = 50
# A row is judged by its first cells, so that a wide table costs no more than a narrow one.
_CELLS_JUDGED = 300
_UNIT = re.compile(
    r"[(\[].*[)\]]|(?!n/.$)[^\d\s]*/\S+|.*10\^.*|%|-|°.?|[kmµμnp]?[gl]|[cmk]?m2?|mm ?hg|mm\[hg\]|kpa|bpm|fl"
    r"|m?s|min|h|(year|yr|month|week|day|hour|unit)s?"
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

    @cache
    def matches(row: int) -> int:
        return len({fold(cell) for cell in set(head[row])}.intersection(expected)) if expected else 0

    full = [row for row, count in enumerate(filled) if 2 * count > max(filled)]
    place = next((row for row in full if matches(row)), full[0])
    if (
        place + 1 < len(head)
        and _names_groups(*head[place : place + 2])
        and matches(place + 1) >= matches(place)
    ):
        place += 1
    if _is_data(head[place], head[place + 1 :], named=matches(place) > 0):
        raise BadInput(
            "The file has no header row: its first row holds values. Add a row that names each column.",
            "file",
        )
    notices = []
    if above := sum(map(bool, filled[:place])):
        notices.append(f"Skipped {counted(above, 'row')} above the header, which is row {place + 1}.")
    depth = place + 1
    for holds, what in (
        (_holds_labels, "describes the columns. Labels are taken from the dictionary"),
        (_holds_units, "holds units. Units are taken from the dictionary"),
        (_holds_dashes, "underlines the header"),
    ):
        if depth < len(head) and holds(head[depth], head[depth + 1 :]):
            depth += 1
            notices.append(f"Skipped row {depth}, which {what}.")
    return Header([tidy(cell) for cell in head[place]], depth, notices, matches(place))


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


def _holds_dashes(row: Sequence[str], below: Rows) -> bool:
    """As database consoles print. A patient's gaps may be typed as dashes too, but not as long ones."""
    cells = [cell.strip() for cell in row[:_CELLS_JUDGED]]
    return set("".join(cells)) <= set("-=+") and any("---" in cell or "===" in cell for cell in cells)


def _holds_labels(row: Sequence[str], below: Rows) -> bool:
    """As survey tools export: a phrase of its own under every name, even over a column of numbers."""
    cells = [fold(cell) for cell in row[:_CELLS_JUDGED]]
    if len(set(cells) - MISSING) < max(3, len(cells)) or any(not cell[:1].isalpha() for cell in cells):
        return False
    if any(fold(other) == cell for later in below for cell, other in zip(cells, later, strict=False)):
        return False
    return _any_over_numbers(range(len(cells)), below) and 2 * sum(" " in cell for cell in cells) >= len(
        cells
    )


def _any_over_numbers(columns: Iterable[int], below: Rows) -> bool:
    return any(_is_number(other[k]) for k in columns for other in below[:5] if k < len(other))


def _holds_units(row: Sequence[str], below: Rows) -> bool:
    cells = {k: cell for k, cell in enumerate(map(fold, row[:_CELLS_JUDGED])) if cell not in MISSING}
    # M and L are also a sex and a side.
    units = [
        k for k, cell in cells.items() if _UNIT.fullmatch(cell) and not (len(cell) == 1 and cell.isalpha())
    ]
    # A dash stands for "no unit", but some people also type it for a gap.
    if all(cells[k] == "-" for k in units) and len(units) < len(cells):
        return False
    return (
        2 * len(units) > len(cells)
        and _any_over_numbers(units, below)
        and not any(map(_is_number, cells.values()))
    )


def trim(table: Table, keeps_blank_rows: bool = False) -> Table:
    """Drop the rows and columns that hold no data, and see that every column has a name of its own."""
    limits.check_shape(len(table), len(table.names))
    if len(table):
        table = table if keeps_blank_rows else _without_blank_rows(table)
        table = _without_totals(_without_repeated_header(table))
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


def rows_where(columns: Sequence[pl.Series], test: Callable[[int, pl.Series], pl.Series]) -> pl.Series:
    """The rows in which every column passes the test. It soon stops if there are none."""
    rows = test(0, columns[0]).arg_true()
    for k in range(1, len(columns)):
        if rows.is_empty():
            break
        rows = rows.filter(test(k, columns[k].gather(rows)))
    return rows


def _without(table: Table, rows: pl.Series, notice: str | None) -> Table:
    rows = rows.filter(~rows.is_in(list(table.broken))) if table.broken else rows
    if rows.is_empty():
        return table
    kept = pl.repeat(True, len(table), eager=True).scatter(rows, False)
    skipped = rows.to_list()
    return replace(
        table,
        columns=[cells.filter(kept) for cells in table.columns],
        notices=[*table.notices, notice.format(counted(len(rows), "row"))] if notice else table.notices,
        broken={row - bisect(skipped, row): message for row, message in table.broken.items()},
    )


def blank_rows(table: Table) -> pl.Series:
    rows = rows_where(table.columns, lambda _, cells: _blanks(cells))
    return rows.filter(~rows.is_in(list(table.broken))) if table.broken else rows


def _without_blank_rows(table: Table) -> Table:
    rows = blank_rows(table)
    # Empty rows at the end move no other row.
    only_at_end = rows.is_empty() or rows[0] + len(rows) == len(table)
    return _without(table, rows, None if only_at_end else "Skipped {} with every cell blank.")


def _without_repeated_header(table: Table) -> Table:
    """Joining two exports leaves the second one's header among the rows."""
    if len(table.columns) < 2 or any(cells.dtype != pl.String for cells in table.columns):
        return table

    def is_name(k: int, cells: pl.Series) -> pl.Series:
        # The second export may bring its own byte-order mark, which also stops its quotes being taken off.
        return cells.fill_null("").str.strip_chars(' \t\xa0\ufeff"') == table.names[k]

    rows = rows_where(table.columns, is_name)
    return _without(table, rows, "Skipped {} with the header again.")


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
    return _without(table, pl.Series([len(table) - 1]), "Skipped {} of totals.")


def _ends_with_its_sum(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.String).str.replace(",", ".").str.strip_chars().cast(pl.Float64, strict=False)
    above = numbers.head(-1)
    return bool(numbers[-1]) and (above != 0).sum() > 1 and isclose(above.sum(), numbers[-1], rel_tol=1e-4)
