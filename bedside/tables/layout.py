"""Separating a table's patients from its other rows: blank ones, repeated headers and summaries."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bedside.data import MAX_MAGNITUDE, Floats, Ints, counted, fold_case, listing, parse_number
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.headers import CELLS_JUDGED, is_number
from bedside.tables.table import Table

_HEADER_AGAIN = "the header again"
_SUMMARY = "a summary of the rows above"
# Summaries are looked for among this many of the last rows that are not blank.
_TAIL_ROWS = 20
# Fewer values may add up to the next patient's by chance.
_MIN_SUMMED = 5
_SUBTOTAL_LABEL = r"(?i)\b(sub-?)?total\b"
_MAX_SUBTOTALS = 1000
_LABEL_ENDING = r"\.?( ?[(±/=].{0,20})?:?"
# The labels whose figures can be checked against the rows above.
_STATISTICS: dict[str, Callable[[Floats], float]] = {
    r"(grand |sub)?(totals?|totale|totaal|sum|summe|suma|gesamt)\b.{0,20}": np.sum,
    "mean|average|avg|mittelwert|moyenne|media": np.mean,
    "median": np.median,
    "n|count": len,
}
_OTHER_LABELS = (
    r"s\.?d|std|st(an)?d?(ard)?\.? ?(dev|deviation|err|error)|sem?|variance|iqr|q[13]|range|min(imum)?"
    r"|max(imum)?|valid|missing|%|percent|\d\d%( ci)?"
)
_SUMMARY_LABEL = re.compile(f"({'|'.join([*_STATISTICS, _OTHER_LABELS])}){_LABEL_ENDING}")


def clean_table(table: Table, keeps_rows: bool = False) -> Table:
    """The table with unique column names, and without the rows that hold no patient.

    With `keeps_rows`, those rows are marked and kept.
    """
    limits.check_shape(len(table), len(table.names))
    blank = blank_rows(table) if len(table) else pl.Series(dtype=pl.UInt32)
    if len(blank) == len(table) and not (keeps_rows and len(table)):
        raise BadInput("The file has no rows of data.", "file")
    non_patient_rows = dict.fromkeys(_repeated_headers(table), _HEADER_AGAIN)
    non_patient_rows |= dict.fromkeys([*_subtotals(table), *_summaries(table, blank)], _SUMMARY)
    table = (
        replace(table, non_patient_rows=non_patient_rows)
        if keeps_rows
        else _without(table, blank, non_patient_rows)
    )
    if not len(table):
        raise BadInput("The file has no rows of data.", "file")
    return _with_unique_names(table)


def _without(table: Table, blank: pl.Series, non_patient_rows: dict[int, str]) -> Table:
    if blank.is_empty() and not non_patient_rows:
        return table
    kept = pl.repeat(True, len(table), eager=True).scatter(blank, False)
    notices = [
        f"Skipped {counted(count, 'row')} with {what}."
        for what, count in Counter(non_patient_rows.values()).items()
    ]
    if non_patient_rows:
        kept = kept.scatter(sorted(non_patient_rows), False)
    # Empty rows below the last patient move no other row.
    if kept.any() and (among := int((blank < kept.arg_true()[-1]).sum())):
        notices.insert(0, f"Skipped {counted(among, 'row')} with every cell blank.")
    skipped = (~kept).arg_true().to_list() if table.broken else []
    return replace(
        table,
        columns=[cells.filter(kept) for cells in table.columns],
        notices=[*table.notices, *notices],
        broken={
            row - bisect(skipped, row): why
            for row, why in table.broken.items()
            if row not in non_patient_rows
        },
    )


def _with_unique_names(table: Table) -> Table:
    kept = [k for k, name in enumerate(table.names) if name or not blank_cells(table.columns[k]).all()]
    names = [table.names[k] or f"unnamed column {k + 1}" for k in kept]
    limits.check(max(map(len, names), default=0), limits.MAX_NAME_LENGTH, "characters in a column's name")
    folded = [fold_case(name) for name in names]
    taken = set(folded)
    seen = Counter[str]()
    renamed = []
    for place, key in enumerate(folded if len(taken) < len(folded) else ()):
        seen[key] += 1
        if seen[key] > 1:
            while f"{key} ({seen[key]})" in taken:
                seen[key] += 1
            names[place] = f"{names[place]} ({seen[key]})"
            renamed.append(names[place])
    notices = (
        [f"Some columns have the same name. The later ones are called {listing(renamed)}."] if renamed else []
    )
    return replace(
        table,
        names=names,
        columns=[table.columns[k] for k in kept],
        notices=[*table.notices, *notices],
        marks={place: table.marks[k] for place, k in enumerate(kept) if k in table.marks},
        declared={place: table.declared[k] for place, k in enumerate(kept) if k in table.declared},
        repeated=frozenset(key for key, count in seen.items() if count > 1),
    )


def blank_cells(cells: pl.Series) -> pl.Series:
    """Whether each cell is null or only spaces."""
    return cells.str.strip_chars().fill_null("") == "" if cells.dtype == pl.String else cells.is_null()


def rows_where(columns: Sequence[pl.Series], test: Callable[[int, pl.Series], pl.Series]) -> pl.Series:
    """The rows in which every column passes the test. It soon stops if there are none."""
    rows = test(0, columns[0]).arg_true()
    for k in range(1, len(columns)):
        if rows.is_empty():
            break
        rows = rows.filter(test(k, columns[k].gather(rows)))
    return rows


def blank_rows(table: Table) -> pl.Series:
    """The positions of the rows in which every cell is blank."""
    rows = rows_where(table.columns, lambda _, cells: blank_cells(cells))
    return rows.filter(~rows.is_in(list(table.broken))) if table.broken else rows


def _repeated_headers(table: Table) -> list[int]:
    """The rows that repeat the header, as joining two exports leaves."""
    if len(table.columns) < 2 or any(cells.dtype != pl.String for cells in table.columns):
        return []

    def is_name(k: int, cells: pl.Series) -> pl.Series:
        # The second export may bring its own byte-order mark, which also stops its quotes being taken off.
        return cells.fill_null("").str.strip_chars(' \t\xa0\ufeff"') == table.names[k]

    return rows_where(table.columns, is_name).to_list()


def _summaries(table: Table, blank: pl.Series) -> list[int]:
    """The rows at the end that one column labels Total, Mean, SD, n and so on; or a bare row of sums."""
    columns = table.columns[:CELLS_JUDGED]
    if len(table) < 3:
        return []
    filled = pl.repeat(True, len(table), eager=True).scatter(blank, False).arg_true().tail(_TAIL_ROWS + 1)
    found: dict[int, list[str]] = {}
    labels = [k for k, cells in enumerate(columns) if cells.dtype == pl.String]
    for row in filled.reverse().head(-1):
        texts = ["" if (cell := cells[row]) is None else fold_case(str(cell)) for cells in columns]
        here = [
            k
            for k in labels
            if _SUMMARY_LABEL.fullmatch(texts[k]) and (columns[k] == columns[k][row]).sum() == 1
        ]
        if here:
            found[row] = texts
            labels = here
        # A note may stand below the summaries.
        elif found or sum(map(bool, texts)) > 1:
            break
    if not found:
        return [filled[-1]] if len(filled) > _MIN_SUMMED and _is_bare_sum(columns, filled[-1]) else []
    above = [cells.head(min(found)) for cells in columns]
    is_set_apart = len(found) > 1 and min(found) - 1 in blank
    return (
        sorted(found)
        if any(_is_summary_row(above, texts, labels[0], is_set_apart) for texts in found.values())
        else []
    )


def _subtotals(table: Table) -> list[int]:
    """Rows such as "Ward A Total", each of whose numbers sums the rows since the last such, or all so far."""
    columns = table.columns[:CELLS_JUDGED]
    labels = [cells.str.contains(_SUBTOTAL_LABEL) for cells in columns[:2] if cells.dtype == pl.String]
    found = list[int]()
    misses = 0
    for row in sorted({row for label in labels for row in label.arg_true().head(_MAX_SUBTOTALS)}):
        since = np.arange(found[-1] + 1 if found else 0, row)
        if _is_subtotal(columns, row, since if len(since) else np.delete(np.arange(row), found)):
            found.append(row)
        # Then "total" is a kind of operation.
        elif (misses := misses + 1) > _TAIL_ROWS:
            break
    return found


def _is_subtotal(columns: Sequence[pl.Series], row: int, summed: Ints) -> bool:
    """Whether the row is one label, and otherwise the sums of the rows `summed`."""
    filled = [(text, cells) for cells in columns if (text := str(cells[row] or "").strip())]
    sums = [
        (parse_number(text).with_decimal("."), _numbers(cells.gather(summed)))
        for text, cells in filled
        if is_number(text)
    ]
    terms = [int(np.count_nonzero(numbers)) for _, numbers in sums]
    return (
        len(sums) == len(filled) - 1
        and all(np.isclose(numbers.sum(), value, rtol=1e-6) for value, numbers in sums)
        and sum(count for count in terms if count > 1) >= _MIN_SUMMED
    )


def _is_bare_sum(columns: Sequence[pl.Series], row: int) -> bool:
    """Whether the row holds only numbers, each the sum of its column, as AutoSum leaves."""
    is_proven = False
    for cells in columns:
        if not (text := "" if cells[row] is None else str(cells[row]).strip()):
            continue
        if not is_number(text):
            return False
        value = parse_number(text).with_decimal(".")
        above = cells.head(row)
        # A patient's value is soon exceeded, so a long column is seldom added up.
        if (_numbers(above.tail(_TAIL_ROWS)) > value).any():
            return False
        numbers = _numbers(above)
        if not np.isclose(numbers.sum(), value, rtol=1e-6):
            return False
        is_proven |= value > 0 and int(np.count_nonzero(numbers)) >= _MIN_SUMMED
    return is_proven


def _is_summary_row(
    columns: Sequence[pl.Series], texts: Sequence[str], label: int, is_set_apart: bool
) -> bool:
    """Whether a labelled row is a statistic of the rows above.

    A label alone is not enough, since "Total" is also a kind of operation, and "N" an answer.
    """
    statistic = next(
        (one for name, one in _STATISTICS.items() if re.fullmatch(f"({name}){_LABEL_ENDING}", texts[label])),
        None,
    )
    if statistic is None:
        return False
    if is_set_apart or 1 < len(_numbers(columns[label])) == columns[label].count():
        return True
    agree = []
    for text, cells in zip((text.strip(" %") for text in texts), columns, strict=True):
        if is_number(text) and np.count_nonzero(numbers := _numbers(cells)) > 1:
            value = parse_number(text).with_decimal(".")
            decimals = len(re.sub(r"^[^.,]*[.,]?", "", text))
            agree.append(abs(statistic(numbers) - value) <= max(0.51 * 10.0**-decimals, 1e-9 * abs(value)))
    # A sum is far from any patient's value, so one is proof. A mean may well be a patient's.
    return any(agree) if statistic is np.sum else 2 * sum(agree) > max(len(agree), 2)


def _numbers(cells: pl.Series) -> Floats:
    text = cells.cast(pl.String).str.replace(",", ".").str.strip_chars(" %")
    numbers = text.cast(pl.Float64, strict=False)
    return numbers.filter(numbers.abs() <= MAX_MAGNITUDE).to_numpy()
