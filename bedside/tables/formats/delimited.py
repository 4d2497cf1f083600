"""CSV and its kin. Polars reads a large, regular file; the csv module reads any, and names a bad line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from bedside.cells import EXACT_DIGITS
from bedside.errors import BadInput, TooLarge
from bedside.messages import counted
from bedside.tables import limits
from bedside.tables.layout import HEAD_ROWS, Header, find_header, rows_where
from bedside.tables.lexicon import as_text
from bedside.tables.table import Table, text_columns

# In order of preference: a comma is the likeliest to be a part of a cell.
_SEPARATORS = "\t;|,"
_HEAD_CELLS = 300_000
_FEWEST_HEAD_ROWS = 10
_MOST_BROKEN_CELLS = 5_000_000
_SAMPLE_ROWS = 1000
# Smaller files take the csv module a few milliseconds.
LARGE_BYTES = 100_000
# Leading zeros and long runs of digits mark a code, which a float would spoil.
_PLAIN_NUMBER = rf"^ ?-?(?:0|[1-9][0-9]{{0,{EXACT_DIGITS - 1}}})(?:MARK[0-9]+)?(?:[eE][+-]?[0-9]+)?$"


class _Row(NamedTuple):
    cells: list[str]
    # Where it ends.
    line: int
    offset: int


def read_delimited(data: bytes, expected: Collection[str], keeps_text: Callable[[str], bool]) -> Table:
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        data = re.sub(rb"\r+\n?", b"\n", data)
    separator = _separator(data)
    head = _head(data, separator, _SAMPLE_ROWS)
    header = find_header([row.cells for row in head[:HEAD_ROWS]], expected)
    limits.check_shape(_count(data, "\n") - head[header.depth - 1].line, len(header.names))
    start = head[header.depth - 1]
    sample = [row.cells for row in head[header.depth :] if "".join(row.cells).strip()]
    if len(data) >= LARGE_BYTES and (
        table := _read_regular(data, start, separator, header, sample, keeps_text)
    ):
        return table
    return _read_any(data, start, separator, header, sample)


def _rows(data: bytes, separator: str, line: int = 0, offset: int = 0) -> Iterator[_Row]:
    stream = io.BytesIO(data)
    stream.seek(offset)
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        for text in stream:
            if len(text) > limits.MAX_COLUMNS:
                limits.check(text.count(separator.encode()) // 2, limits.MAX_COLUMNS, "columns")
            yield text.decode()
        ended = True

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    done = line
    try:
        for cells in reader:
            # A quote that is never closed swallows every row after it.
            if ended:
                raise csv.Error
            done = line + reader.line_num
            yield _Row(cells, done, stream.tell())
    except csv.Error:
        raise BadInput(
            f"Line {done + 1} has a quotation mark that is never closed, or a cell of more than "
            f"{csv.field_size_limit():,} characters.",
            "file",
        ) from None


def _head(data: bytes, separator: str, most_rows: int) -> list[_Row]:
    head, cells = [], 0
    for row in _rows(data, separator):
        head.append(row)
        cells += len(row.cells)
        if len(head) == most_rows or (cells > _HEAD_CELLS and len(head) >= _FEWEST_HEAD_ROWS):
            break
    return head


def _separator(data: bytes) -> str:
    if stated := re.match(rb'"?sep=([\t;|,])', data):
        return stated[1].decode()

    def rows_that_agree(separator: str) -> int:
        try:
            widths = [len(row.cells) for row in _head(data, separator, HEAD_ROWS)]
        except TooLarge:
            raise
        except BadInput:
            return 0
        return max(Counter(width for width in widths if width > 1).values(), default=0)

    start = data[:_HEAD_CELLS]
    present = [separator for separator in _SEPARATORS if separator.encode() in start]
    return present[0] if len(present) == 1 else max(present, key=rows_that_agree, default=",")


def _read_any(data: bytes, start: _Row, separator: str, header: Header, sample: list[list[str]]) -> Table:
    width = len(header.names)
    named = max((k + 1 for k, name in enumerate(header.names) if name), default=width)
    # Some programs end each row of data, or only the header, with one more separator.
    usual, rows_like_it = Counter(map(len, sample)).most_common(1)[0] if sample else (width, 0)
    expected = width
    if named <= usual < width or (usual == width + 1 and rows_like_it >= 3):
        expected = usual
    if width == 1:
        # An empty line is then how a blank cell is written, except at the end.
        data = data.rstrip(b"\r\n")
    broken: dict[int, str] = {}
    notes: set[int] = set()

    def regular_rows() -> Iterator[list[str]]:
        rows = _rows(data, separator, start.line, start.offset)
        if width == 1:
            rows = (row._replace(cells=row.cells or [""]) for row in rows)
        # An empty line is no row, but a full row of blanks is.
        rows = (row for row in rows if len(row.cells) == expected or "".join(row.cells).strip())
        for place, (cells, line, _) in enumerate(rows):
            if len(cells) != expected or "".join(cells[width:]).strip():
                broken[place] = (
                    f"Line {line} has {counted(len(cells), 'cell')}, but the table has "
                    f"{expected if len(cells) != expected else width}. "
                    "Look for a separator that is missing, or that needs quotation marks around its cell."
                )
                if len(broken) * width > _MOST_BROKEN_CELLS:
                    raise BadInput(f"{broken[min(broken)]} Many lines are like this.", "file")
                if len(cells) == 1 and width > 2 and _is_note(cells[0]):
                    notes.add(place)
            yield cells if len(cells) == width else (cells + [""] * width)[:width]

    columns = text_columns(regular_rows())
    notices = list(header.notices)
    height = full_height = len(columns[0]) if columns else 0
    while height - 1 in notes:
        height -= 1
        del broken[height]
    if height < full_height:
        notices.append(f"Skipped {counted(full_height - height, 'line')} of text below the table.")
        columns = [cells.head(height) for cells in columns]
    return Table(header.names, columns, notices, broken, separator)


def _is_note(line: str) -> bool:
    """Tell "(303 rows affected)" from a row that was cut short, or that has another separator."""
    if any(line.count(separator) > 1 for separator in _SEPARATORS):
        return False
    return " " in line.strip() or not any(map(str.isalnum, line))


def _read_regular(
    data: bytes,
    start: _Row,
    separator: str,
    header: Header,
    sample: list[list[str]],
    keeps_text: Callable[[str], bool],
) -> Table | None:
    """None unless every row has the header's width."""
    width = len(header.names)
    if (
        width == 1
        or not sample
        or any(len(row) != width for row in sample)
        or (b'"' in data and b' "' in data)
    ):
        return None
    decimal, numeric = _plain_numbers(sample, separator)
    # Polars would take the point in 1.234 as decimal too, where it may mark thousands.
    if decimal == "," and re.search(rb"\.[0-9]{3}(?![0-9])", data):
        numeric = {}
    numeric = {k: mark for k, mark in numeric.items() if not keeps_text(header.names[k])}
    for typed in (numeric, {}) if numeric else ({},):
        marks = {k: mark for k, mark in typed.items() if mark}
        try:
            columns = pl.read_csv(
                data,
                has_header=False,
                skip_lines=start.line,
                separator=separator,
                schema={str(k): pl.Float64 if k in typed else pl.String for k in range(width)},
                null_values={str(k): mark for k, mark in marks.items()} or None,
                decimal_comma=decimal == ",",
            ).get_columns()
        except pl.exceptions.PolarsError:
            continue
        full = _full_rows(columns, data, start.offset, separator, bool(marks))
        if full is None:
            return None
        return Table(header.names, full, header.notices, {}, separator, decimal if typed else None, marks)
    return None


def _full_rows(
    columns: list[pl.Series], data: bytes, offset: int, separator: str, has_marks: bool
) -> list[pl.Series] | None:
    """Without the empty lines. None if Polars padded a short row, whose cells may have slid out of place."""
    if not columns[-1].null_count():
        return columns
    empty = rows_where(columns, lambda _, cells: cells.is_null())
    # A row of nothing but marks for a gap is a patient, though it now looks like an empty line.
    if has_marks and len(empty):
        return None
    separators = _count(data, separator, offset)
    if b'"' in data:
        texts = (cells for cells in columns if cells.dtype == pl.String)
        separators -= sum(int(cells.str.count_matches(separator, literal=True).sum()) for cells in texts)
    height, per_row = len(columns[0]), len(columns) - 1
    if separators == height * per_row:
        return columns
    if separators != (height - len(empty)) * per_row:
        return None
    kept = pl.repeat(True, height, eager=True).scatter(empty, False)
    return [cells.filter(kept) for cells in columns]


def _count(data: bytes, character: str, offset: int = 0) -> int:
    """Ten times as quick as `bytes.count`."""
    octets = np.frombuffer(data, np.uint8)
    parts = range(offset, len(data), _HEAD_CELLS)
    return sum(int(np.count_nonzero(octets[k : k + _HEAD_CELLS] == ord(character))) for k in parts)


def _plain_numbers(sample: list[list[str]], separator: str) -> tuple[str | None, dict[int, str]]:
    """The sample's decimal mark, and its columns of plain numbers, each with its mark for a gap or ""."""
    lexicon, codes = as_text(pl.Series([cell for row in sample for cell in row], dtype=pl.String))
    codes = codes.reshape(len(sample), -1)
    shown = lexicon.marks_shown(np.arange(len(lexicon.texts)))
    decimal = min(shown) if shown else None
    if len(shown) > 1 or decimal == separator or (decimal is None and separator == ";"):
        return None, {}
    is_plain = lexicon.texts.str.contains(_PLAIN_NUMBER.replace("MARK", f"[{decimal or '.'}]")).to_numpy()
    is_mark = (lexicon.is_missing & (lexicon.texts != "").to_numpy())[codes]
    numeric = (is_plain | lexicon.is_missing)[codes].all(axis=0) & is_plain[codes].any(axis=0)
    if decimal == ",":
        settles = np.isnan(lexicon.point) & is_plain
        numeric &= settles[codes].any(axis=0) | ~lexicon.in_doubt[codes].any(axis=0)
    marks = dict.fromkeys(np.flatnonzero(numeric).tolist(), "")
    for k in np.flatnonzero(numeric & is_mark.any(axis=0)).tolist():
        used = {sample[row][k] for row in np.flatnonzero(is_mark[:, k])}
        if len(used) == 1:
            marks[k] = used.pop()
        else:
            del marks[k]
    return decimal, marks
