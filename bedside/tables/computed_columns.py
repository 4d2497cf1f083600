"""Between a table's columns and the values that formulas and windows work on."""

from dataclasses import replace
from math import isnan

import numpy as np
import polars as pl

from bedside.data import (
    Variable,
    VariableEntry,
    level_number,
)
from bedside.events import (
    Values,
)
from bedside.tables.decimals import DecimalMarks
from bedside.tables.lexicon import encode
from bedside.tables.table import Table
from bedside.tables.values.column import Column, Setting, too_many_levels, variable_of
from bedside.tables.values.kinds import read_column

# Among more numbers than this, a text is a stray and no grade.
_MAX_GRADES = 5


def values_in(column: Column) -> Values:
    """The column as formulas take it."""
    if column.form == "text":
        raise too_many_levels(column.name)
    return Values.of_levels(column.values, column.levels) if _has_levels(column) else Values(column.values)


def _has_levels(column: Column) -> bool:
    """Whether the values are places among levels. A constant number's are not."""
    return bool(column.levels) and not (column.form == "constant" and column.entry.kind == "number")


def input_variable(column: Column) -> Variable:
    """A formula's input as a patient may give it. It is a number even if the cohort had only two."""
    if column.form == "text":
        raise too_many_levels(column.name)
    entry = column.entry
    if entry.take == "any" and not entry.levels:
        return variable_of(replace(column, form="category", levels=("no", "yes")))
    is_stated = entry.kind in ("category", "code") or column.exact or entry.levels or entry.order
    has_words = any(isnan(level_number(level)) for level in column.levels)
    if column.levels and (is_stated or has_words or column.levels == ("0", "1")):
        return variable_of(replace(column, form="category"))
    return variable_of(replace(column, form="number", levels=()))


def _implied_kind(entry: VariableEntry, values: Values) -> str | None:
    """The kind that a definition settles, or None where it is for the values to show."""
    if entry.take == "any" or entry.levels or entry.order:
        return "category"
    has_texts = values.texts is not None and values.texts.astype(bool).any()
    if entry.formula:
        return "category" if has_texts else "number"
    if (
        entry.take not in (None, "last", "first")
        or entry.unit
        or entry.min is not None
        or entry.max is not None
    ):
        return "number"
    numbers = values.numbers[~np.isnan(values.numbers)]
    has_strays = (
        has_texts and 2 * len(numbers) > values.is_known.sum() and len(np.unique(numbers)) > _MAX_GRADES
    )
    return "number" if has_strays else None


def entry_for_cells(entry: VariableEntry, values: Values) -> VariableEntry:
    """The entry by which a computed column is read. A `missing` code marks events, and not a count of 0."""
    changes: dict[str, object] = {"kind": entry.kind or _implied_kind(entry, values), "decimal": "."}
    if not entry.limits_bind_result:
        changes["missing"] = ()
    return entry.model_copy(update=changes)


def cells_of(values: Values, entry: VariableEntry) -> pl.Series:
    """Computed values as a table's cells."""
    numbers = pl.Series(values.numbers, nan_to_null=True)
    if values.texts is None or entry.kind == "number":
        return numbers
    texts = pl.Series([text or None for text in values.texts.tolist()], dtype=pl.String)
    return texts.fill_null(numbers.cast(pl.String).str.strip_suffix(".0"))


def computed_column(name: str, entry: VariableEntry, values: Values, table: Table) -> Column:
    """Computed values as a column of all the table's rows, under the kind that they have even if ignored."""
    entry = entry.model_copy(update={"kind": None}) if entry.kind == "ignored" else entry
    read_by = entry_for_cells(entry, values)
    (cells,) = encode([cells_of(values, read_by)])
    column = read_column(name, read_by, cells, np.empty(len(table)), Setting(DecimalMarks(table, ()), False))
    return replace(column, entry=entry.model_copy(update={"kind": read_by.kind}))
