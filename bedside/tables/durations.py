"""Columns that their format declares to be lengths of time, and their change from one unit to another."""

from dataclasses import replace

import polars as pl

from bedside.data import DAY, seconds_in
from bedside.tables.table import ColumnMetadata, TypedColumn

_UNITS = ("d", "h", "min")
# With fewer of a unit than this in the median patient, the next smaller unit is the easier to read.
_MIN_MEDIAN = 2
# To the microsecond, so that a duration is the same number whichever units it has passed through.
_DECIMALS = 6


def duration_column(seconds: pl.Series) -> TypedColumn:
    """Numbers of seconds as a column of durations, in the unit that suits their size."""
    known = seconds.cast(pl.Float64, strict=False).round(_DECIMALS).abs().drop_nulls()
    median = known.filter(known > 0).median()
    if not isinstance(median, float) or (known % DAY == 0).all():
        unit = "d"
    else:
        unit = next((unit for unit in _UNITS if median >= _MIN_MEDIAN * (seconds_in(unit) or 1)), "s")
    return in_unit(TypedColumn(seconds, ColumnMetadata(kind="duration", unit="s")), unit)


def in_unit(column: TypedColumn, unit: str | None) -> TypedColumn:
    """A column of durations in this unit of time. Any other column, or unit, leaves it as it is."""
    cells, declared = column
    source = seconds_in(declared.unit) if declared.kind == "duration" else None
    if source is None or (target := seconds_in(unit)) is None:
        return column
    seconds = (cells.cast(pl.Float64, strict=False) * source).round(_DECIMALS)
    # Polars would multiply by the reciprocal, which leaves a whole number of days a little off.
    numbers = pl.Series(cells.name, seconds.to_numpy() / target, nan_to_null=True)
    if cells.dtype == pl.String and numbers.count() < cells.count():
        # A sheet may have words such as "not done" among them.
        numbers = numbers.cast(pl.String).zip_with(numbers.is_not_null(), cells)
    return TypedColumn(numbers, replace(declared, unit=unit))


def as_written(cells: pl.Series, declared: ColumnMetadata | None) -> pl.Series:
    """A column as text, in which each duration has its unit."""
    text = cells.cast(pl.String)
    if declared is None or declared.kind != "duration":
        return text
    is_number = cells.cast(pl.Float64, strict=False).is_not_null()
    return (text.str.strip_suffix(".0") + f" {declared.unit}").zip_with(is_number, text)
