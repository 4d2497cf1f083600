"""Data frames, of pandas or of Polars."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from bedside.data import MAX_EXACT_DIGITS, clean_text, quote
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.table import ColumnMetadata, Table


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
    columns = frame.get_columns() if isinstance(frame, pl.DataFrame) else _pandas_columns(frame)
    for cells in columns:
        check_flat(cells.name, cells.dtype)
    declared = dict.fromkeys(range(frame.shape[1], len(columns)), ColumnMetadata(is_index=True))
    return Table(
        [clean_text(cells.name) or f"unnamed column {k}" for k, cells in enumerate(columns, 1)],
        [as_numbers_or_text(cells) for cells in columns],
        declared=declared,
    )


def _pandas_columns(frame: Any) -> list[pl.Series]:
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    index = [(name, frame.index.get_level_values(name).to_series()) for name in levels]
    return [_from_pandas(name, cells) for name, cells in (*frame.items(), *index)]


def _from_pandas(name: object, cells: Any) -> pl.Series:
    """A pandas column as a Polars one.

    Polars' own conversion needs PyArrow, and refuses a column that mixes numbers and words.
    """
    name = " ".join(map(str, name)) if isinstance(name, tuple) else str(name)
    if cells.dtype.kind in "iuf":
        # Only pandas' own types have a `numpy_dtype`, and can have a gap among whole numbers.
        numbers = cells.to_numpy(getattr(cells.dtype, "numpy_dtype", cells.dtype), na_value=0)
        return pl.Series(name, numbers).set(pl.Series(cells.isna().to_numpy()), None)
    try:
        codes, distinct = cells.factorize()
    except TypeError:
        raise _not_flat(name) from None
    # A gap has the code -1.
    return pl.Series(name, [*map(_text, distinct.tolist()), None], pl.String).gather(codes)


def _text(cell: object) -> str:
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def to_python_value(cell: Any) -> object:
    """A frame's cell as Python's own type. pandas, which need not be installed, has two gaps of its own."""
    if type(cell).__name__ in ("NAType", "NaTType"):
        return None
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
    """A column of any flat type, as numbers or as text."""
    if cells.dtype == pl.Float64:
        return cells.fill_nan(None)
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() < 10.0**MAX_EXACT_DIGITS).all():
        return cells
    if isinstance(cells.dtype, pl.Duration):
        return cells.dt.to_string("iso")
    # By way of text, a 32-bit 0.1 stays 0.1 and does not become 0.10000000149.
    text = cells.cast(pl.String)
    return text.cast(pl.Float64).fill_nan(None) if cells.dtype.is_float() else text
