"""JSON records, one to a line or in an array. Nested fields become columns such as `labs.urea`."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, TypeAlias

from bedside.data import clean_text, quote
from bedside.errors import BadInput, TooLarge
from bedside.tables import limits
from bedside.tables.table import ColumnMetadata, Table, TableHints, text_columns

# One object as it was parsed, before its shape is known.
_JsonObject: TypeAlias = dict[str, Any]

_ROW_NAME = "row name"
_BETWEEN_RECORDS = re.compile(r"[\s,]*")


def _object(pairs: list[tuple[str, Any]]) -> _JsonObject:
    record = dict(pairs)
    if len(record) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"it gives {quote(name)} twice")
    return record


# Numbers are kept as they are written, so that an id keeps its digits.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)


def read_records(data: bytes, wanted: TableHints) -> Table:
    names: dict[str, None] = {}
    broken: dict[int, str] = {}

    def rows() -> Iterator[list[str | None]]:
        for place, record in enumerate(_unwrapped(_records(data.decode(), wanted.keeps_rows), wanted)):
            if isinstance(record, str):
                broken[place] = record
                record = {}
            if not set(map(type, record.values())) <= {str, type(None)}:
                record = dict(_flatten(record, "", 1))
            if not record.keys() <= names.keys():
                names.update(dict.fromkeys(record))
            limits.check(len(names), limits.MAX_COLUMNS, "columns")
            limits.check((place + 1) * len(names), limits.MAX_SPARSE_CELLS, "cells, counting empty ones")
            # A record of nothing but nulls is a patient, not an empty line.
            is_kept = wanted.keeps_rows or any(record.values())
            yield list(map(record.get, names)) if is_kept else ["null"] * len(names)

    try:
        columns = text_columns(rows())
        "".join(names).encode()
    except RecursionError:
        raise TooLarge(f"The file has more than {limits.MAX_NESTING} levels of nesting.", "file") from None
    except UnicodeError:
        raise BadInput("The file has a \\u escape that is only half of a character.", "file") from None
    if broken and not names:
        raise BadInput(broken[min(broken)], "file")
    declared = {place: ColumnMetadata(is_index=True) for place, name in enumerate(names) if name == _ROW_NAME}
    return Table([clean_text(name) for name in names], columns, broken=broken, declared=declared)


def _unwrapped(records: Iterator[_JsonObject | str], wanted: TableHints) -> Iterator[_JsonObject | str]:
    """The records or, if there is only one and it is a whole table, that table's rows."""
    first = list(islice(records, 2))
    if len(first) == 1 and isinstance(first[0], dict):
        return _rows_within(first[0], wanted)
    return chain(first, records)


def _rows_within(whole: _JsonObject, wanted: TableHints) -> Iterator[_JsonObject]:
    """The rows of a table that pandas or R wrote as one object, or else the object as one row."""
    values = list(whole.values())
    lists = [value for value in values if isinstance(value, list)]
    tables = [rows for rows in lists if rows and all(isinstance(row, dict) for row in rows)]
    is_one_patient = any(
        wanted.expects(name) for name, value in whole.items() if not isinstance(value, (list, dict))
    )
    match whole:
        case {"columns": list(names), "data": list(rows)} if all(
            type(row) is list and len(row) == len(names) for row in rows
        ):
            return (dict(zip(map(str, names), row, strict=True)) for row in rows)
    if len(tables) == 1 and not is_one_patient:
        return iter(tables[0])
    if lists and len(lists) == len(values) and len(set(map(len, lists))) == 1:
        return (dict(zip(whole, row, strict=True)) for row in zip(*lists, strict=True))
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        outer, inner = (any(map(wanted.expects, names)) for names in (whole, values[0]))
        if outer or (not inner and all(map(str.isdigit, values[0]))):
            return _named({key: {name: cells[key] for name, cells in whole.items()} for key in values[0]})
        if inner or all(map(str.isdigit, whole)):
            return _named(whole)
    return iter([whole])


def _named(rows: dict[str, _JsonObject]) -> Iterator[_JsonObject]:
    is_counted = all(key == str(place) for place, key in enumerate(rows))
    return (row if is_counted else {_ROW_NAME: key, **row} for key, row in rows.items())


def _records(text: str, keeps_empty_lines: bool) -> Iterator[_JsonObject | str]:
    """Each record, or what is wrong with its line."""
    text = text.rstrip()
    is_array = text.lstrip().startswith("[")
    start = text.index("[") + 1 if is_array else 0
    if is_array and not text.endswith("]"):
        raise BadInput("The file is not a list of JSON records: it is cut short, with no closing ].", "file")
    end = len(text) - 1 if is_array else len(text)
    # Where each record has a line to itself, a bad one need not spoil the next.
    if not is_array and not re.match(r"\s*\{\s*\n", text):
        leading = text.count("\n", 0, len(text) - len(text.lstrip()))
        for number, line in enumerate(io.StringIO(text, newline=None), 1):
            try:
                if line.strip():
                    yield _record(_DECODER.decode(line))
                elif keeps_empty_lines and number > leading:
                    yield {}
            except ValueError as error:
                yield f"Line {number} is not a JSON record: {getattr(error, 'msg', error)}."
        return
    while (gap := _BETWEEN_RECORDS.match(text, start)) and gap.end() < end:
        try:
            value, start = _DECODER.raw_decode(text, gap.end())
            yield _record(value)
        except ValueError as error:
            raise BadInput(f"The file is not a list of JSON records: {error}.", "file") from None


def _record(value: object) -> _JsonObject:
    if not isinstance(value, dict):
        raise ValueError("a record must be an object")
    return value


def _flatten(record: _JsonObject, prefix: str, depth: int) -> Iterator[tuple[str, str | None]]:
    limits.check(depth, limits.MAX_NESTING, "levels of nesting")
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.", depth + 1)
        else:
            yield prefix + name, value if value is None or isinstance(value, str) else json.dumps(value)
