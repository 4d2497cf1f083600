"""Finding a table's header among what surrounds it: titles, names of groups, a row of labels or units."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from math import isnan
from typing import NamedTuple

from bedside.data import MISSING_MARKS, clean_text, counted, fold_case, parse_number
from bedside.errors import BadInput
from bedside.tables.table import TableHints, name_key

# The header is looked for among this many rows.
_MAX_HEAD_ROWS = 50
# A row is judged by its first cells, so that a wide table costs no more than a narrow one.
CELLS_JUDGED = 300
_UNIT = re.compile(
    r"[(\[].*[)\]]|(?!n/.$)[^\d\s]*/\S+|.*10\^.*|%|-|°.?|[kmµμnp]?[gl]|[cmk]?m2?|mm ?hg|mm\[hg\]|kpa|bpm|fl"
    r"|m?s|min|h|(year|yr|month|week|day|hour|unit)s?"
)

Rows = Sequence[Sequence[str]]


class Header(NamedTuple):
    names: list[str]
    # From 1, or 0 if there is none.
    row: int
    # How many rows come before the first row of data.
    depth: int
    notices: list[str]
    # How many of the expected names it has.
    matches: int


def head_rows(wanted: TableHints) -> int:
    """How many of a file's first rows `find_header` needs."""
    return _MAX_HEAD_ROWS + (wanted.options.header_row or 0)


def find_header(head: Rows, wanted: TableHints) -> Header:
    """The columns' names and where the data start, from a file's first rows."""
    filled = [sum(1 for cell in row if cell.strip()) for row in head]
    if not any(filled):
        raise BadInput("The file is empty.", "file")
    stated = wanted.options.header_row
    notices = []
    if stated == 0:
        names = [f"column {k + 1}" for k in range(len(head[filled.index(max(filled))]))]
        return Header(names, 0, 0, [], _matches(names, wanted))
    if stated and not any(filled[stated - 1 : stated]):
        raise BadInput(f"Row {stated} is empty, so it cannot be the header.", "header_row")
    place = stated - 1 if stated else _guess_place(head, filled, wanted)
    names = [clean_text(cell) for cell in head[place]]
    depth = place + 1
    if not stated and (above := sum(map(bool, filled[:place]))):
        notices.append(f"Skipped {counted(above, 'row')} above the header, which is row {place + 1}.")
    if depth < len(head) and _is_second_tier(head[place], head[depth], head[depth + 1 :]):
        names = _joined(head[place], head[depth])
        depth += 1
        notices.append(f"Took the columns' names from rows {depth - 1} and {depth} together.")
    elif place and len(head[place - 1]) == len(names) and filled[place - 1] > 1:
        names = _joined(head[place - 1], names, needs_own_name=True)
    for holds, what in (
        (_holds_labels, "describes the columns. Labels are taken from the dictionary"),
        (_holds_units, "holds units. Units are taken from the dictionary"),
        (_holds_dashes, "underlines the header"),
    ):
        if depth < len(head) and holds(head[depth], head[depth + 1 :]):
            depth += 1
            notices.append(f"Skipped row {depth}, which {what}.")
    return Header(names, place + 1, depth, notices, _matches(names, wanted))


def _matches(row: Sequence[str], wanted: TableHints) -> int:
    return len(wanted.names.intersection(map(name_key, set(row)))) if wanted.names else 0


def _guess_place(head: Rows, filled: Sequence[int], wanted: TableHints) -> int:
    """The index of the row that is most likely the header."""
    matches = cache(lambda row: _matches(head[row], wanted))
    full = [row for row, count in enumerate(filled) if 2 * count > max(filled)]
    place = next((row for row in full if matches(row)), full[0])
    below = place + 1
    if below < len(head) and _is_group_row(head[place], head[below]) and matches(below) >= matches(place):
        return below
    if place and not matches(place) and _is_second_tier(head[place - 1], head[place], head[below:]):
        return place - 1
    if _is_data(head[place], head[below:], named=matches(place) > 0):
        raise BadInput(
            "The file has no header row: its first row holds values. Add a row that names each column, "
            "or state the header row as 0 to call them 'column 1', 'column 2' and so on.",
            "file",
        )
    return place


def is_number(cell: str) -> bool:
    return not isnan(parse_number(cell).with_decimal("."))


def _is_group_row(row: Sequence[str], below: Sequence[str]) -> bool:
    """Whether a row names groups of columns, whose own names are in the row below."""
    names = [cell for cell in row[:CELLS_JUDGED] if cell.strip()]
    below = below[:CELLS_JUDGED]
    is_whole = len(set(below) - {""}) == len(below) and not any(map(is_number, below))
    return is_whole and len(set(names)) < len(below) - 1


def _is_second_tier(upper: Sequence[str], lower: Sequence[str], below: Rows) -> bool:
    """Whether two rows make one header, as where "Blood pressure" spans "systolic" and "diastolic"."""
    upper, lower = ([clean_text(cell) for cell in row[:CELLS_JUDGED]] for row in (upper, lower))
    if len(upper) != len(lower) or any(map(is_number, lower)):
        return False
    if upper == lower:
        return len(upper) > 1
    spanned = [
        k
        for k in range(1, len(upper))
        if upper[k] in ("", upper[k - 1])
        and any(upper[:k])
        and lower[k - 1]
        and fold_case(lower[k]) not in MISSING_MARKS
    ]
    is_a_value = any(other[k : k + 1] == [lower[k]] for k in spanned for other in map(list, below))
    return (
        bool(spanned) and not is_a_value and _any_over_numbers([*spanned, *(k - 1 for k in spanned)], below)
    )


def _joined(upper: Sequence[str], lower: Sequence[str], needs_own_name: bool = False) -> list[str]:
    """The lower name, or failing that the upper. A lower name that several groups have gains its group's."""
    lower = [clean_text(cell) for cell in lower]
    counts = Counter(lower)
    names = []
    group = ""
    for above, name in zip(map(clean_text, upper), lower, strict=True):
        group = above or group
        if name and counts[name] > 1 and name != group:
            names.append(f"{group} {name}".lstrip())
        else:
            names.append(name if name or needs_own_name else above)
    return names


def _is_data(row: Sequence[str], below: Rows, named: bool) -> bool:
    """Whether a row holds values rather than names."""
    cells = {k: cell for k, cell in enumerate(row[:CELLS_JUDGED]) if fold_case(cell) not in MISSING_MARKS}
    words = [k for k, cell in cells.items() if not is_number(cell)]
    if named or not words:
        return bool(cells) and not words
    if _any_over_numbers(words, below):
        return False
    # A column's name is not also one of its values, and is not shaped like its ids or dates.
    like_values = sum(
        any(_shape(cell) == _shape(cells[k]) for other in below for cell in other[k : k + 1]) for k in words
    )
    return like_values == len(words) or (like_values > 0 and len(words) < len(cells))


def _shape(cell: str) -> str:
    """The text with each digit replaced by 9, so that ids or dates of one form compare equal."""
    return re.sub(r"\d", "9", cell)


def _holds_dashes(row: Sequence[str], below: Rows) -> bool:
    """Whether a row underlines the header, as database consoles print. Short dashes may be blanks."""
    cells = [cell.strip() for cell in row[:CELLS_JUDGED]]
    return set("".join(cells)) <= set("-=+") and any("---" in cell or "===" in cell for cell in cells)


def _holds_labels(row: Sequence[str], below: Rows) -> bool:
    """Whether a row has a distinct phrase under every name, as survey tools export."""
    cells = [fold_case(cell) for cell in row[:CELLS_JUDGED]]
    if len(set(cells) - MISSING_MARKS) < max(3, len(cells)) or any(not cell[:1].isalpha() for cell in cells):
        return False
    if any(fold_case(other) == cell for later in below for cell, other in zip(cells, later, strict=False)):
        return False
    return _any_over_numbers(range(len(cells)), below) and 2 * sum(" " in cell for cell in cells) >= len(
        cells
    )


def _any_over_numbers(columns: Iterable[int], below: Rows) -> bool:
    return any(is_number(other[k]) for k in columns for other in below[:5] if k < len(other))


def _holds_units(row: Sequence[str], below: Rows) -> bool:
    """Whether most of a row's cells are units, with numbers below them."""
    cells = {
        k: cell for k, cell in enumerate(map(fold_case, row[:CELLS_JUDGED])) if cell not in MISSING_MARKS
    }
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
        and not any(map(is_number, cells.values()))
    )
