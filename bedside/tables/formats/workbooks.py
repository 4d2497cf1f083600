"""Excel workbooks, old and new."""

import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from typing import IO, NamedTuple

import fastexcel
import polars as pl

from bedside.errors import BadInput
from bedside.messages import quote
from bedside.tables import limits
from bedside.tables.layout import HEAD_ROWS, Header, find_header
from bedside.tables.table import Table

_CHUNK_BYTES = 8 * 1024**2
# The address of a cell that has content. Formatting alone often reaches the sheet's last row.
_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Za-z]+)([0-9]{1,9})["'][^<>/]*>""")
_UNREADABLE = "The file is not a workbook that can be read. Save it as .xlsx or CSV, with no password."


class _Sheet(NamedTuple):
    name: str
    texts: pl.DataFrame
    header: Header


def read_workbook(data: bytes, expected: Collection[str]) -> Table:
    """The first visible sheet that has any of the expected names, or else the first with a table."""
    try:
        if data.startswith(b"PK"):
            _check_size(zipfile.ZipFile(io.BytesIO(data)))
        book = fastexcel.read_excel(data)
        sheet = _choose(book, expected)
        numbers = _cells(book.load_sheet(sheet.name, header_row=None, skip_rows=0, dtypes="float"))
    except (
        fastexcel.FastExcelError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ValueError,
        pl.exceptions.PanicException,
    ):
        raise BadInput(_UNREADABLE, "file") from None
    names, depth, notices, _ = sheet.header
    if len(book.sheet_names) > 1:
        notices = [f"Read the sheet {quote(sheet.name)}, of {len(book.sheet_names)}.", *notices]
    columns = [_exact(*pair) for pair in zip(sheet.texts[depth:], numbers[depth:], strict=True)]
    return Table(names, columns, notices)


def _choose(book: fastexcel.ExcelReader, expected: Collection[str]) -> _Sheet:
    first: _Sheet | None = None
    problem: BadInput | None = None
    for name in book.sheet_names:
        loaded = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
        if loaded.visible != "visible":
            continue
        texts = _cells(loaded)
        try:
            header = find_header(texts.head(HEAD_ROWS).fill_null("").rows(), expected)
        except BadInput as error:
            problem = problem or error
            continue
        # A sheet that describes the columns holds their names too, but one to a row and below its own header.
        is_table = len(header.names) > 1 and (header.matches > 0 or not expected)
        if is_table and (header.depth < 3 or len(header.names) > 4):
            return _Sheet(name, texts, header)
        if first is None or header.matches > first.header.matches:
            first = _Sheet(name, texts, header)
    if first is None:
        raise problem or BadInput("The workbook has no visible sheet.", "file")
    return first


def _cells(sheet: fastexcel.ExcelSheet) -> pl.DataFrame:
    return sheet.to_polars() if sheet.width else pl.DataFrame()


def _exact(texts: pl.Series, numbers: pl.Series) -> pl.Series:
    """A number read as text is rounded to nine decimal places, which would spoil a small one."""
    texts = texts.cast(pl.String)
    rounded = (texts.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return numbers.cast(pl.String).zip_with(rounded, texts) if rounded.any() else texts


def _check_size(archive: zipfile.ZipFile) -> None:
    parts = archive.infolist()
    limits.check(sum(part.file_size for part in parts), limits.MAX_EXPANDED_BYTES, "bytes once unpacked")
    if "xl/workbook.xml" not in archive.namelist():
        raise BadInput(_UNREADABLE, "file")
    cells = 0
    for part in parts:
        # One stray cell in a far corner makes the reader set aside room for every cell up to it.
        height = width = 0
        with archive.open(part) as content:
            for addresses in _addresses(content):
                height = max(height, *(int(row) for row in {row for _, row in addresses}))
                width = max(width, *map(_column_number, {letters for letters, _ in addresses}))
                limits.check(cells + height * width, limits.MAX_SPARSE_CELLS, "cells, counting empty ones")
        cells += height * width


def _addresses(content: IO[bytes]) -> Iterator[list[tuple[bytes, bytes]]]:
    overlap = b""
    while chunk := content.read(_CHUNK_BYTES):
        if addresses := _FILLED_CELL.findall(overlap + chunk):
            yield addresses
        overlap = chunk[-1000:]


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters[:8].upper()[::-1]))
