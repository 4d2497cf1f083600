"""CSV and its kin. Polars reads a large, regular file; the csv module reads any, and names a bad line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import polars as pl

from bedside.data import MAX_EXACT_DIGITS, MISSING_MARKS, POSSIBLE_MISSING_MARKS, counted, fold_case
from bedside.errors import BadInput, TooLarge
from bedside.tables import limits
from bedside.tables.headers import CELLS_JUDGED, Header, find_header, head_rows, is_number
from bedside.tables.layout import rows_where
from bedside.tables.lexicon import as_text
from bedside.tables.options import ReadingOptions
from bedside.tables.table import BLANKS, ColumnMetadata, Table, TableHints, text_columns

# In order of preference: a comma is the likeliest to be a part of a cell.
_SEPARATORS = "\t;|,"
_HEAD_CELLS = 300_000
_MIN_HEAD_ROWS = 10
_MAX_BROKEN_CELLS = 5_000_000
_SAMPLE_ROWS = 1000
# Smaller files take the csv module a few milliseconds.
LARGE_BYTES = 100_000
# Leading zeros and long runs of digits mark a code, which a float would spoil.
_PLAIN_NUMBER = rf"^ ?-?(?:0|[1-9][0-9]{{0,{MAX_EXACT_DIGITS - 1}}})(?:MARK[0-9]+)?(?:[eE][+-]?[0-9]+)?$"


class _Row(NamedTuple):
    cells: list[str]
    # Where it ends.
    line: int
    offset: int


def read_delimited(data: bytes, wanted: TableHints) -> Table:
    if b"\r" in data and re.search(rb"\r(?!\n)", data):
        data = re.sub(rb"\r+\n?", b"\n", data)
    separator = wanted.options.separator or _separator(data, wanted)
    if separator == " ":
        data = re.sub(rb" +(?=\r?\n|\Z)", b"", data)
    head = _head(data, separator, _SAMPLE_ROWS + head_rows(wanted), wanted)
    header = find_header([row.cells for row in head[: head_rows(wanted)]], wanted)
    start = head[header.depth - 1] if header.depth else _Row([], 0, 0)
    lines = _count(data, "\n") - start.line
    limits.check_shape(lines, len(header.names))
    sample = [row.cells for row in head[header.depth :] if "".join(row.cells).strip()]
    if has_row_names := _has_row_names(data[start.offset : start.offset + 1], sample, len(header.names)):
        header = header._replace(names=["row name", *header.names])
    table = (
        _read_regular(data, start, lines, separator, header, sample, wanted)
        if len(data) >= LARGE_BYTES
        else None
    )
    if table is None:
        table = _read_any(data, start, separator, header, sample, wanted)
    table.declared = {0: ColumnMetadata(is_index=True)} if has_row_names else {}
    table.read_as = ReadingOptions(separator=separator, header_row=header.row)
    return table


def _has_row_names(first_character: bytes, sample: list[list[str]], width: int) -> bool:
    """Whether each row starts with a name that has no header, quoted or counting from 1, as R writes."""
    if not sample or any(len(row) != width + 1 for row in sample) or not any(row[-1] for row in sample):
        return False
    names = [row[0] for row in sample]
    is_counted = len(names) > 2 and names == [str(k + 1) for k in range(len(names))]
    return is_counted or (first_character == b'"' and len(set(names)) == len(names))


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
    begin = offset
    try:
        for cells in reader:
            # A quote that is never closed swallows every row after it.
            if ended:
                raise csv.Error
            first = done + 1
            done = line + reader.line_num
            end = stream.tell()
            if done > first and _joins_rows(data[begin:end].decode(), cells, separator):
                raise BadInput(
                    f"Line {first} opens a quotation mark that line {done} closes, which would make one "
                    "row of several. Remove that mark, or save the file again from a spreadsheet.",
                    "file",
                )
            begin = end
            yield _Row(cells, done, end)
    except csv.Error:
        raise BadInput(
            f"Line {done + 1} has a quotation mark that is never closed, or a cell of more than "
            f"{csv.field_size_limit():,} characters.",
            "file",
        ) from None


def _joins_rows(text: str, cells: list[str], separator: str) -> bool:
    """Whether stray quotation marks, and not a note of several lines, have joined these lines."""
    numeric = [k for k, cell in enumerate(cells[:CELLS_JUDGED]) if is_number(cell)]

    def is_row(line: str) -> bool:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        words = (fold_case(row[k]) for k in numeric if not any(map(str.isdigit, row[k])))
        return len(row) == len(cells) and all(
            word in MISSING_MARKS or word in POSSIBLE_MISSING_MARKS for word in words
        )

    first, *others = text.rstrip("\r\n").split("\n")
    opened = next((cell for cell in cells if "\n" in cell), "").partition("\n")[0]
    rows = sum(map(is_row, [first.replace('"' + opened, opened), *others]))
    # One line alone looks like a row whenever a note is the first or the last cell.
    return len(cells) > 1 and rows > 1 and 2 * rows > len(others)


def _head(data: bytes, separator: str, max_rows: int, wanted: TableHints) -> list[_Row]:
    head = []
    cells = 0
    min_rows = _MIN_HEAD_ROWS + (wanted.options.header_row or 0)
    for row in _rows(data, separator):
        head.append(row)
        cells += len(row.cells)
        if len(head) == max_rows or (cells > _HEAD_CELLS and len(head) >= min_rows):
            break
    return head


def _separator(data: bytes, wanted: TableHints) -> str:
    """The separator that the file states, or else the one under which most rows agree in width."""
    if stated := re.match(rb'"?sep=([\t;|,])', data):
        return stated[1].decode()

    @cache
    def rows(separator: str) -> list[list[str]]:
        try:
            return [row.cells for row in _head(data, separator, head_rows(wanted), wanted) if row.cells]
        except TooLarge:
            raise
        except BadInput:
            return []

    def fit(separator: str) -> tuple[int, bool]:
        """How many rows agree in width, and whether an expected name stands alone in one."""
        widths = Counter(len(row) for row in rows(separator) if len(row) > 1)
        is_named = any(wanted.expects(cell) for row in rows(separator)[:3] for cell in row[:CELLS_JUDGED])
        return max(widths.values(), default=0), is_named

    start = data[:_HEAD_CELLS]
    present = [separator for separator in _SEPARATORS if separator.encode() in start]
    best = present[0] if len(present) == 1 else max(present, key=fit, default=",")
    # Spaces are in every name and note, so they separate only where the header has nothing else.
    first_line = start.lstrip().partition(b"\n")[0].decode(errors="replace")
    if " " in first_line and not any(separator in first_line for separator in _SEPARATORS):
        is_named = any(map(wanted.expects, first_line.split()))
        is_one_name = wanted.expects(first_line)
        if (is_named or not present) and not is_one_name and (spaced := rows(" ")):
            # With R's row names, the rows have one cell more than the header.
            header, *others = (len(row) - (row[-1] == "") for row in spaced)
            if header > 1 and 2 * sum(width in (header, header + 1) for width in others) > len(others):
                return " "
    return best


def _read_any(
    data: bytes, start: _Row, separator: str, header: Header, sample: list[list[str]], wanted: TableHints
) -> Table:
    """The table, by the csv module, with each line of the wrong width marked as broken."""
    width = len(header.names)
    named = max((k + 1 for k, name in enumerate(header.names) if name), default=width)
    # Some programs end each row of data, or only the header, with one more separator.
    usual, rows_like_it = Counter(map(len, sample)).most_common(1)[0] if sample else (width, 0)
    expected = width
    if named <= usual < width or (usual == width + 1 and rows_like_it >= 3):
        expected = usual
    # In a table of one column, an empty line is how a blank cell is written. None counts at the end.
    keeps_empty_lines = wanted.keeps_rows or width == 1
    if keeps_empty_lines:
        data = data.rstrip(b"\r\n ")
    broken: dict[int, str] = {}
    notes: set[int] = set()

    def is_harmless(cells: list[str]) -> bool:
        """Whether a line of the wrong width has no value that could be misplaced, as a heading."""
        if not wanted.keeps_rows or "".join(cells[1:]).strip():
            return not "".join(cells).strip()
        first = "".join(cells)
        return _is_note(first) or (not wanted.expects(header.names[0]) and not set(first) & set(_SEPARATORS))

    def regular_rows() -> Iterator[list[str]]:
        rows = _rows(data, separator, start.line, start.offset)
        if not keeps_empty_lines:
            rows = (row for row in rows if len(row.cells) == expected or "".join(row.cells).strip())
        for place, (cells, line, _) in enumerate(rows):
            if (len(cells) != expected or "".join(cells[width:]).strip()) and not is_harmless(cells):
                broken[place] = (
                    f"Line {line} has {counted(len(cells), 'cell')}, but the table has "
                    f"{expected if len(cells) != expected else width}. "
                    "Look for a separator that is missing, or that needs quotation marks around its cell."
                )
                if len(broken) * width > _MAX_BROKEN_CELLS:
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
    return Table(header.names, columns, notices, broken, separator=separator)


def _is_note(line: str) -> bool:
    """Whether a line is a note such as "(303 rows affected)", rather than a damaged row."""
    if any(line.count(separator) > 1 for separator in _SEPARATORS):
        return False
    return " " in line.strip() or not any(map(str.isalnum, line))


def _read_regular(
    data: bytes,
    start: _Row,
    lines: int,
    separator: str,
    header: Header,
    sample: list[list[str]],
    wanted: TableHints,
) -> Table | None:
    """The table, by Polars, or None unless every row has the header's width."""
    width = len(header.names)
    if (
        width == 1
        or separator == " "
        or not sample
        or any(len(row) != width for row in sample)
        or (b'"' in data and b' "' in data)
    ):
        return None
    decimal, numeric = _plain_numbers(sample, separator)
    # Polars would take the point in 1.234 as decimal too, where it may mark thousands.
    if decimal == "," and re.search(rb"\.[0-9]{3}(?![0-9])", data):
        numeric = {}
    numeric = {k: mark for k, mark in numeric.items() if not wanted.keeps_text(header.names[k])}
    if wanted.keeps_rows:
        # Any other mark is owed a note in its row, so it has to stay text.
        numeric = {k: mark for k, mark in numeric.items() if fold_case(mark) in BLANKS}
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
        # A patient file's columns of codes are known beforehand, and kept as text.
        if typed and not wanted.keeps_rows and _lost_zeros(columns, data, start.offset, separator):
            continue
        full = _full_rows(columns, data, start.offset, separator, bool(marks), wanted.keeps_rows)
        if full is None or (
            lines + (data[-1:] != b"\n") > len(columns[0]) and _may_join_rows(full, separator)
        ):
            return None
        shown = decimal if typed else None
        return Table(header.names, full, header.notices, separator=separator, decimal=shown, marks=marks)
    return None


def _lost_zeros(columns: list[pl.Series], data: bytes, offset: int, separator: str) -> bool:
    """Whether a code such as 0389, somewhere below the sample, has been read as a number."""
    octets = np.frombuffer(data, np.uint8)
    padded = 0
    for k in range(max(offset, 1), len(data) - 1, _HEAD_CELLS):
        part = octets[k - 1 : k + _HEAD_CELLS + 1]
        before = part[:-2]
        starts = (before == ord(separator)) | (before == ord("\n")) | (before == ord('"'))
        padded += int(
            np.count_nonzero(starts & (part[1:-1] == ord("0")) & (part[2:] - np.uint8(ord("0")) < 10))
        )
    texts = [cells for cells in columns if cells.dtype == pl.String]
    # Padded ids usually account for them all, which spares the slower search within cells.
    if padded:
        padded -= sum(
            int(cells.filter(cells.str.starts_with("0")).str.contains("^0[0-9]").sum()) for cells in texts
        )
    within = rf'[\n"\x{ord(separator):02x}]0[0-9]'
    return padded > 0 and padded > sum(int(cells.str.count_matches(within).sum()) for cells in texts)


def _may_join_rows(columns: list[pl.Series], separator: str) -> bool:
    """Whether some cell may have swallowed rows: it has a line end, and a row's separators."""
    texts = (cells for cells in columns if cells.dtype == pl.String)
    notes = (cells.filter(cells.str.contains("\n", literal=True)) for cells in texts)
    return any(
        (cells.str.count_matches(separator, literal=True) >= len(columns) - 1).any() for cells in notes
    )


def _full_rows(
    columns: list[pl.Series], data: bytes, offset: int, separator: str, has_marks: bool, keeps_rows: bool
) -> list[pl.Series] | None:
    """The columns without empty lines, unless those are kept. None if Polars padded a short row."""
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
    height = len(columns[0])
    per_row = len(columns) - 1
    if separators == height * per_row:
        return columns
    if separators != (height - len(empty)) * per_row:
        return None
    kept = pl.repeat(True, height, eager=True).scatter(empty, False)
    if keeps_rows and kept.any():
        return [cells.head(kept.arg_true()[-1] + 1) for cells in columns]
    return [cells.filter(kept) for cells in columns]


def _count(data: bytes, character: str, offset: int = 0) -> int:
    """The number of times that a character occurs. It is ten times as quick as `bytes.count`."""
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
        numeric &= settles[codes].any(axis=0) | ~lexicon.is_ambiguous[codes].any(axis=0)
    marks = dict.fromkeys(np.flatnonzero(numeric).tolist(), "")
    for k in np.flatnonzero(numeric & is_mark.any(axis=0)).tolist():
        used = {sample[row][k] for row in np.flatnonzero(is_mark[:, k])}
        if len(used) == 1:
            marks[k] = used.pop()
        else:
            del marks[k]
    return decimal, marks
