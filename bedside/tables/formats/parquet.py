"""Parquet files."""

import polars as pl

from bedside.cells import tidy
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.formats.frames import check_flat, plain
from bedside.tables.table import Table

_CELLS_AT_ONCE = 2_000_000


def read_parquet(data: bytes) -> Table:
    try:
        scan = pl.scan_parquet(data)
        schema = scan.collect_schema()
        limits.check_shape(scan.select(pl.len()).collect().item(), len(schema))
        for name, dtype in schema.items():
            check_flat(name, dtype)
        parts, size = [pl.DataFrame(schema=schema)], 0
        for part in scan.collect_batches(chunk_size=max(1000, _CELLS_AT_ONCE // max(1, len(schema)))):
            size += int(part.estimated_size())
            limits.check(size, limits.MAX_EXPANDED_BYTES, "bytes once unpacked")
            parts.append(part)
        columns = [plain(cells) for cells in pl.concat(parts)]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise BadInput("The file starts like Parquet, but it is damaged or cut short.", "file") from None
    return Table([tidy(name) for name in schema], columns)
