"""Parquet files."""

import polars as pl

from bedside.cells import EXACT_DIGITS, tidy
from bedside.errors import BadInput
from bedside.messages import quote
from bedside.tables import limits
from bedside.tables.table import Table

_CELLS_AT_ONCE = 2_000_000


def read_parquet(data: bytes) -> Table:
    try:
        scan = pl.scan_parquet(data)
        schema = scan.collect_schema()
        limits.check_shape(scan.select(pl.len()).collect().item(), len(schema))
        for name, dtype in schema.items():
            if dtype.is_nested() or dtype == pl.Binary:
                message = f"The column {quote(name)} holds lists, records or bytes. Flatten it, or remove it."
                raise BadInput(message, name)
        parts, size = [pl.DataFrame(schema=schema)], 0
        for part in scan.collect_batches(chunk_size=max(1000, _CELLS_AT_ONCE // max(1, len(schema)))):
            size += int(part.estimated_size())
            limits.check(size, limits.MAX_EXPANDED_BYTES, "bytes once unpacked")
            parts.append(part)
        columns = [_plain(cells) for cells in pl.concat(parts)]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise BadInput("The file starts like Parquet, but it is damaged or cut short.", "file") from None
    return Table([tidy(name) for name in schema], columns)


def _plain(cells: pl.Series) -> pl.Series:
    if cells.dtype == pl.Float64:
        return cells
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() < 10.0**EXACT_DIGITS).all():
        return cells
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.to_string("iso")
    # By way of text, a 32-bit 0.1 stays 0.1 and does not become 0.10000000149.
    text = cells.cast(pl.String)
    return text.cast(pl.Float64) if cells.dtype.is_float() else text
