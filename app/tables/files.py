"""Opening a file of any format. An upload has no name worth trusting, so the format is told from the content."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

from app.tables import limits
from app.tables.delimited import read_delimited
from app.tables.layout import trim
from app.tables.table import Table
from app.tables.text import as_utf8
from models.cells import fold
from models.errors import BadInput


def read_table(
    path: Path, expected: Collection[str] = (), keeps_text: Callable[[str], bool] = lambda name: False
) -> Table:
    """`expected` names help to find the header. Columns that `keeps_text` picks are never turned into numbers."""
    data = _contents(path)
    folded = {fold(name) for name in expected}
    return trim(read_delimited(as_utf8(data), folded, keeps_text))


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
