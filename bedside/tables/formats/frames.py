"""Data frames, of pandas or of Polars."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from bedside.data import MAX_EXACT_DIGITS, clean_text, quote
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.durations import duration_column
from bedside.tables.table import NOTHING_DECLARED, ColumnMetadata, Table, TypedColumn


@runtime_checkable
class Frame(Protocol):
    """A pandas or Polars data frame. pandas need not be installed."""

    @property
    def columns(self) -> Any: ...

    @property
    def shape(self) -> tuple[int, int]: ...


def read_frame(frame: Frame) -> Table:
    """A data frame as a table. The named levels of a pandas index follow its columns."""
    if not isinstance(frame, Frame):
        raise TypeError(f"Give a path, or a pandas or Polars data frame, not a {type(frame).__name__}.")
    limits.check_shape(*frame.shape)
    if isinstance(frame, pl.DataFrame):
        names = frame.columns
        columns = [typed_column(cells) for cells in frame.get_columns()]
    else:
        named = _pandas_columns(frame)
        names = [name for name, _ in named]
        columns = [_from_pandas(name, cells) for name, cells in named]
    names = [clean_text(name) or f"unnamed column {k}" for k, name in enumerate(names, 1)]
    return typed_table(names, columns, index=range(frame.shape[1], len(columns)))


def typed_table(names: list[str], columns: Sequence[TypedColumn], index: Sequence[int]) -> Table:
    """The table of these columns, of which those at the places `index` name the rows."""
    declared = {place: said for place, (_, said) in enumerate(columns) if said is not NOTHING_DECLARED}
    declared |= {place: replace(columns[place].declared, is_index=True) for place in index}
    return Table(names, [column.cells for column in columns], declared=declared)


def typed_column(cells: pl.Series) -> TypedColumn:
    """A Polars column as numbers or text, with what its type says of it."""
    dtype = cells.dtype
    check_flat(cells.name, dtype)
    if isinstance(dtype, pl.Duration):
        return duration_column(cells.dt.total_seconds(fractional=True))
    plain = as_numbers_or_text(cells)
    if dtype.is_temporal():
        return TypedColumn(plain, ColumnMetadata(kind="date"))
    if isinstance(dtype, pl.Enum | pl.Categorical):
        return as_category(plain, dtype.categories if isinstance(dtype, pl.Enum) else None)
    return TypedColumn(plain)


def as_category(cells: pl.Series, order: pl.Series | None = None) -> TypedColumn:
    """A column of a categorical type. With very many levels the type only saves memory, and says nothing."""
    used = cells.drop_nulls().unique()
    if len(used) > limits.MAX_LEVELS:
        return TypedColumn(cells)
    levels = used.clear() if order is None else order.filter(order.is_in(used.implode()))
    texts = levels.cast(pl.String)
    spelt = texts.str.strip_suffix(".0") if levels.dtype.is_float() else texts
    return TypedColumn(cells, ColumnMetadata(kind="category", order=tuple(spelt)))


def _pandas_columns(frame: Any) -> list[tuple[str, Any]]:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    index = [(name, frame.index.get_level_values(name).to_series()) for name in levels]
    return [
        (" ".join(map(str, name)) if isinstance(name, tuple) else str(name), cells)
        for name, cells in (*frame.items(), *index)
    ]


def _from_pandas(name: str, cells: Any) -> TypedColumn:
    """A pandas column as numbers or text, with what its type says of it.

    Polars' own conversion needs PyArrow, and refuses a column that mixes numbers and words.
    """
    match type(cells.dtype).__name__:
        case "SparseDtype":
            cells = cells.sparse.to_dense()
        case "PeriodDtype":
            cells = cells.dt.to_timestamp()
        case "CategoricalDtype":
            levels, declared = _from_pandas(name, cells.cat.categories.to_series())
            plain = _decoded(levels, cells.cat.codes.to_numpy())
            if declared.kind:
                return TypedColumn(plain, declared)
            return as_category(plain, levels if cells.cat.ordered else None)
    if cells.dtype.kind == "m":
        return duration_column(_from_pandas(name, cells.dt.total_seconds()).cells)
    if cells.dtype.kind in "iuf":
        # Only pandas' own types have a `numpy_dtype`, and can have a gap among whole numbers.
        numbers = cells.to_numpy(getattr(cells.dtype, "numpy_dtype", cells.dtype), na_value=0)
        if numbers.dtype == np.float16:
            numbers = numbers.astype(str).astype(np.float64)
        return typed_column(pl.Series(name, numbers).set(pl.Series(cells.isna().to_numpy()), None))
    try:
        codes, distinct = cells.factorize()
    except TypeError:
        raise _not_flat(name) from None
    values = distinct.tolist()
    if values and all(isinstance(value, timedelta) for value in values):
        return duration_column(_decoded(pl.Series(name, [value.total_seconds() for value in values]), codes))
    texts = _decoded(pl.Series(name, list(map(_text, values)), pl.String), codes)
    return TypedColumn(texts, ColumnMetadata(kind="date") if cells.dtype.kind == "M" else NOTHING_DECLARED)


def _decoded(distinct: pl.Series, codes: Any) -> pl.Series:
    """The cells that pandas' codes stand for. A gap has the code -1."""
    return distinct.extend_constant(None, 1).gather(codes.astype(np.int64))


def _text(cell: object) -> str:
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def to_python_value(cell: Any) -> object:
    """A frame's cell as Python's own type. pandas, which need not be installed, has two gaps of its own."""
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, np.float32 | np.float16):
        return float(str(cell))
    if isinstance(cell, np.timedelta64):
        # In nanoseconds it would become a plain number.
        cell = cell.astype("timedelta64[us]")
    return cell.tolist() if isinstance(cell, np.generic | np.ndarray) else cell


def check_flat(name: str, dtype: pl.DataType) -> None:
    """Refuse a column of lists, records or bytes."""
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise _not_flat(name)


def _not_flat(name: str) -> BadInput:
    return BadInput(
        f"The column {quote(name)} holds lists, records or bytes. Flatten it, or remove it.", name
    )


def as_numbers_or_text(cells: pl.Series) -> pl.Series:
    """A column of any flat type but a duration, as numbers or as text."""
    if cells.dtype == pl.Float64:
        return cells.fill_nan(None)
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() < 10.0**MAX_EXACT_DIGITS).all():
        return cells
    # By way of text, a 32-bit 0.1 stays 0.1 and does not become 0.10000000149.
    text = cells.cast(pl.String)
    return text.cast(pl.Float64).fill_nan(None) if cells.dtype.is_float() else text
