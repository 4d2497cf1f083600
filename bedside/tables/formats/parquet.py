"""Parquet files."""

import io
import json

import polars as pl

from bedside.data import clean_text
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.formats.frames import as_category, check_flat, typed_column, typed_table
from bedside.tables.table import Table

_CELLS_AT_ONCE = 2_000_000


def read_parquet(data: bytes) -> Table:
    try:
        scan = pl.scan_parquet(data)
        schema = scan.collect_schema()
        limits.check_shape(scan.select(pl.len()).collect().item(), len(schema))
        for name, dtype in schema.items():
            check_flat(name, dtype)
        parts = [pl.DataFrame(schema=schema)]
        size = 0
        text = 0
        lengths = pl.col(pl.String).str.len_bytes(), pl.col(pl.Categorical, pl.Enum).cat.len_bytes()
        for part in scan.collect_batches(chunk_size=max(1000, _CELLS_AT_ONCE // max(1, len(schema)))):
            text += sum(int(column.cast(pl.Int64).sum()) for column in part.select(lengths))
            limits.check_text(text, len(data))
            size += int(part.estimated_size())
            limits.check(size, limits.MAX_EXPANDED_BYTES, "bytes once unpacked")
            parts.append(part)
        columns = [typed_column(cells) for cells in pl.concat(parts)]
        index, categorical = _pandas_columns(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError):
        raise BadInput("The file starts like Parquet, but it is damaged or cut short.", "file") from None
    for place, name in enumerate(schema):
        if name in categorical and columns[place].declared.kind is None:
            columns[place] = as_category(columns[place].cells)
    places = [place for place, name in enumerate(schema) if name in index]
    return typed_table([clean_text(name) for name in schema], columns, places)


def _pandas_columns(data: bytes) -> tuple[list[object], set[str]]:
    """The columns that pandas has noted as its index, and as categorical. Parquet has no type for either."""
    match json.loads(pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", "{}")):
        case {"index_columns": list(index), "columns": list(columns)}:
            described = (column for column in columns if isinstance(column, dict))
            return index, {
                str(one.get("name")) for one in described if one.get("pandas_type") == "categorical"
            }
        case {"index_columns": list(index)}:
            return index, set()
    return [], set()
