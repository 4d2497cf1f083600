"""How large a table may be. Each limit is above real use, and is checked before the work it bounds."""

from bedside.errors import TooLarge

MAX_FILE_BYTES = 1024**3
# What a workbook or a Parquet file holds once it is unpacked.
MAX_EXPANDED_BYTES = 2 * 1024**3
MAX_DICTIONARY_BYTES = 32 * 1024**2
MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
MAX_CELLS = 200_000_000
# In a workbook or in JSON an empty cell takes no room, so a small file can make a vast table.
MAX_SPARSE_CELLS = 40_000_000
MAX_NAME_LENGTH = 500
MAX_LEVELS = 250
MAX_CLASSES = 20
# Objects within objects, in JSON.
MAX_NESTING = 8


def check(amount: int, limit: int, what: str, field: str = "file") -> None:
    if amount > limit:
        raise TooLarge(f"The {field} has more than {limit:,} {what}, which is the limit.", field)


def check_shape(rows: int, columns: int) -> None:
    check(rows, MAX_ROWS, "rows")
    check(columns, MAX_COLUMNS, "columns")
    check(rows * columns, MAX_CELLS, "cells")
