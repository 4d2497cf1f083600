"""SPSS, Stata and SAS files, with their variable labels, value labels and missing codes."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import isnan
from typing import Any

import polars as pl

from bedside.data import clean_text, quote
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.formats.display_formats import time_reader
from bedside.tables.formats.frames import as_numbers_or_text
from bedside.tables.table import ColumnMetadata, Table, TableHints

# How each kind starts, its program, and the reader's function.
_KINDS = (
    (rb"\$FL[23]", "SPSS", "read_sav"),
    (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01\x00", "Stata", "read_dta"),
    (rb"\x00{12}\xc2\xea", "SAS", "read_sas7bdat"),
    (rb"HEADER RECORD\*", "SAS", "read_xport"),
)
# A SAS transport file is made of lines of this length, and does not always say how many rows it has.
_XPORT_LINE = 80
_XPORT_ROWS = re.compile(rb"HEADER RECORD\*{7}OBS(?:V8 | {3}) {2}HEADER RECORD!{7}(?: *([0-9]{1,15}) )?")
_XPORT_DATA_SET = re.compile(rb"HEADER RECORD\*{7}MEMB(?:ER|V8)  HEADER RECORD!{7}")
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
        getattr(pyreadstat, function),
        encoding=wanted.options.encoding,
        output_format="dict",
        # The library knows only some formats of dates, and wraps a duration at 24 hours.
        disable_datetime_conversion=True,
    )
    damaged = BadInput(
        f"The file starts like one from {program}, but it is damaged or cut short, "
        "or its encoding needs stating.",
        "file",
    )
    try:
        metadata = read(io.BytesIO(data), metadataonly=True)[1]
        limits.check_shape(metadata.number_rows or 0, metadata.number_columns)
        # Some kinds do not say how many rows they have.
        row_limit = min(limits.MAX_ROWS, limits.MAX_CELLS // max(1, metadata.number_columns)) + 1
        keeps_codes = {} if function == "read_xport" else {"user_missing": True}
        values, metadata = read(io.BytesIO(data), row_limit=row_limit, **keeps_codes)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError, LookupError):
        raise damaged from None
    if not values or not all(isinstance(name, str) for name in values):
        raise damaged
    rows = len(next(iter(values.values())))
    limits.check_shape(rows, len(values))
    if any(len(cells) != rows for cells in values.values()):
        raise damaged
    if function == "read_xport":
        _check_transport_file(data, rows, sum(metadata.variable_storage_width.values()))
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
        read_times = time_reader(program, metadata.original_variable_types.get(name) or "")
        if read_times and not levels and metadata.readstat_variable_types[name] != "string":
            # Once converted, a code for "missing" could no longer be told from a value.
            numbers = cells.cast(pl.Float64, strict=False)
            codes = pl.Series([*missing, *unknown], dtype=pl.String).cast(pl.Float64, strict=False)
            cells, typed = read_times(numbers.set(numbers.is_in(codes.implode()).fill_null(True), None))
            declared[place] = replace(typed, label=label)
        table.columns.append(cells)
    table.declared = declared
    return table


def _check_transport_file(data: bytes, rows: int, row_bytes: int) -> None:
    """Refuse a SAS transport file unless it is one data set, which ends with a whole row and its padding."""
    header = _XPORT_ROWS.search(data)
    start = header.start() + _XPORT_LINE if header else 0
    if _XPORT_DATA_SET.search(data, start):
        raise BadInput("The SAS transport file holds several data sets. Export one alone.", "file")
    stated_rows = int(header[1] or 0) if header else 0
    if len(data) % _XPORT_LINE or data[start + rows * row_bytes :].strip(b" \0") or rows < stated_rows:
        raise BadInput("The SAS transport file is cut short. Copy or export it again.", "file")


def _column(values: Sequence[Any], tags: Sequence[str]) -> pl.Series:
    """A column's cells, as text if Stata's or SAS's tagged missing values, .a to .z, are among them."""
    if tags:
        numbers = _column([None if isinstance(value, str) else value for value in values], ())
        return pl.Series(
            [
                f".{value}" if isinstance(value, str) else _code(number) or None
                for value, number in zip(values, numbers, strict=True)
            ]
        )
    cells = as_numbers_or_text(pl.Series(values, strict=False))
    if cells.dtype == pl.Float64:
        return _as_meant(cells)
    return cells.replace("", None) if cells.dtype == pl.String else cells


def _as_meant(cells: pl.Series) -> pl.Series:
    """Fractions that were once held in 32 bits, as Stata's `float` is, as the decimals that were meant."""
    narrow = cells.cast(pl.Float32)
    if not (narrow.cast(pl.Float64) == cells).all() or (is_whole := cells == cells.floor()).all():
        return cells
    return cells.zip_with(is_whole.fill_null(True), as_numbers_or_text(narrow))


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
