"""Opening a file of any format. An upload has no useful name, so the format is told from the content."""

import re
from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from bedside.cells import fold
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.formats.delimited import read_delimited
from bedside.tables.formats.frames import Frame, read_frame
from bedside.tables.formats.parquet import read_parquet
from bedside.tables.formats.records import read_records
from bedside.tables.formats.workbooks import read_workbook
from bedside.tables.layout import trim
from bedside.tables.options import GUESS, ReadingOptions
from bedside.tables.table import Table
from bedside.tables.text import as_utf8

Source: TypeAlias = str | PathLike[str] | Frame

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_START_BYTES = 10_000
# A stray first line, such as a comment, is then reported as a bad record.
_JSON = rb'([^\n"]*\n)?\s*(\[\s*)?\{\s*("[^"]|\})'
_OTHER_FORMATS = {
    rb"\x1f\x8b": "compressed with gzip",
    rb"%PDF": "a PDF",
    rb"\$FL[23]": "an SPSS file",
    rb"<stata_dta>": "a Stata file",
    rb"HEADER RECORD\*|\x00{12}\xc2\xea": "a SAS file",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "HTML or XML",
}


def read_table(
    source: Source,
    expected: Collection[str] = (),
    keeps_text: Callable[[str], bool] = lambda name: False,
    keeps_blank_rows: bool = False,
    options: ReadingOptions = GUESS,
) -> Table:
    """`expected` names help to find the header. Columns that `keeps_text` picks keep their spelling."""
    if not isinstance(source, (str, PathLike)):
        return trim(read_frame(source), keeps_blank_rows)
    return trim(_parse(Path(source), {fold(name) for name in expected}, keeps_text), keeps_blank_rows)


def _parse(path: Path, expected: Collection[str], keeps_text: Callable[[str], bool]) -> Table:
    data = _contents(path)
    if data.startswith(_WORKBOOKS):
        return read_workbook(data, expected)
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:100]):
        return read_parquet(data)
    for start, name in _OTHER_FORMATS.items():
        if re.match(start, data[:_START_BYTES]):
            raise BadInput(f"The file is {name}. Give CSV, Excel, Parquet or JSON lines.", "file")
    data = as_utf8(data)
    is_json = re.match(_JSON, data[:_START_BYTES])
    return read_records(data) if is_json else read_delimited(data, expected, keeps_text)


def _contents(path: Path) -> bytes:
    try:
        size = path.stat().st_size
        limits.check(size, limits.MAX_FILE_BYTES, "bytes")
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = file.read(size or limits.MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "file") from None
    limits.check(len(data), limits.MAX_FILE_BYTES, "bytes")
    return data
