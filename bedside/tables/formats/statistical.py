"""SPSS, Stata and SAS files, with their variable labels, value labels and missing codes."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import isnan
from typing import Any

import polars as pl

from bedside.data import clean_text, quote
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.formats.frames import as_numbers_or_text
from bedside.tables.table import ColumnMetadata, Table, TableHints

# How each kind starts, its program, and the reader's function.
_KINDS = (
    (rb"\$FL[23]", "SPSS", "read_sav"),
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", "Stata", "read_dta"),
    (rb"\x00{12}\xc2\xea", "SAS", "read_sas7bdat"),
    (rb"HEADER RECORD\*", "SAS", "read_xport"),
)
_SAYS_MISSING = re.compile(
    r"missing|unknown|refused|no answer"
    r"|(do ?n['’o]t|not) (know|known|asked|done|applicable|available|recorded)"
)


def is_statistical(data: bytes) -> bool:
    return any(re.match(start, data) for start, _, _ in _KINDS)


def read_statistical(data: bytes, wanted: TableHints) -> Table:
    import pyreadstat

    program, function = next(kind[1:] for kind in _KINDS if re.match(kind[0], data))
    read: Callable[..., Any] = partial(
        getattr(pyreadstat, function), encoding=wanted.options.encoding, output_format="dict"
    )
    try:
        metadata = read(io.BytesIO(data), metadataonly=True)[1]
        limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
        # Some kinds do not say how many rows they have.
        row_limit = min(limits.MAX_ROWS, limits.MAX_CELLS // max(1, metadata.number_columns)) + 1
        keeps_codes = {} if function == "read_xport" else {"user_missing": True}
        values, metadata = read(io.BytesIO(data), row_limit=row_limit, **keeps_codes)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError):
        raise BadInput(
            f"The file starts like one from {program}, but it is damaged, or its encoding needs stating.",
            "file",
        ) from None
    table = Table([clean_text(name) for name in values], [])
    declared = {}
    for place, name in enumerate(list(values)):
        tags = metadata.missing_user_values.get(name, ())
        cells = _column(values.pop(name), tags)
        names = {
            f".{code}" if code in tags else _code(code): clean_text(label)
            for code, label in metadata.variable_value_labels.get(name, {}).items()
        }
        missing = [
            *(f".{tag}" for tag in tags),
            *_missing_codes(cells, metadata.missing_ranges.get(name, ())),
        ]
        levels, unknown = _levels(cells, names, missing)
        table.notices += [
            f"Took {code} in {quote(name)} as missing, as it is labelled {quote(names[code])}."
            for code in unknown
        ]
        label = clean_text(metadata.column_names_to_labels.get(name) or "") or None
        declared[place] = ColumnMetadata(label, levels, (*missing, *unknown))
        table.columns.append(cells)
    table.declared = declared
    return table


def _column(values: Sequence[Any], tags: Sequence[str]) -> pl.Series:
    """A column's cells, as text if Stata's or SAS's tagged missing values, .a to .z, are among them."""
    if tags:
        return pl.Series(
            [f".{value}" if isinstance(value, str) else _code(value) or None for value in values]
        )
    cells = as_numbers_or_text(pl.Series(values, strict=False))
    return cells.replace("", None) if cells.dtype == pl.String else cells


def _code(value: object) -> str:
    if value is None or (isinstance(value, float) and isnan(value)):
        return ""
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def _missing_codes(cells: pl.Series, ranges: Sequence[Mapping[str, Any]]) -> list[str]:
    """The codes that SPSS declares missing. A range stands for those in it that the column uses."""
    codes = []
    for bounds in ranges:
        if bounds["lo"] == bounds["hi"]:
            codes.append(bounds["lo"])
        elif cells.dtype.is_numeric():
            codes += cells.filter(cells.is_between(bounds["lo"], bounds["hi"])).unique().sort().to_list()
    return list(map(_code, codes))


def _levels(
    cells: pl.Series, names: Mapping[str, str], missing: Sequence[str]
) -> tuple[dict[str, str], list[str]]:
    """A category's levels; or else, of a measurement or a scale with named ends, the codes named as gaps."""
    if not names:
        return {}, []
    used = cells.drop_nulls().unique().head(2 * len(names) + len(missing) + 1)
    codes = {_code(value) for value in used}.difference(missing)
    names = {code: name for code, name in names.items() if code not in missing}
    if 2 * len(codes & names.keys()) > len(codes):
        return {code: code for code in sorted(codes)} | names, []
    return {}, [code for code, name in names.items() if _SAYS_MISSING.fullmatch(name.lower())]
