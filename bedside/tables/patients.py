"""A file of patients to score. Each cell is judged by the patient check; a bad row fails alone."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from bedside.arrays import Floats, Ints
from bedside.cells import fold
from bedside.errors import BadInput, Fault
from bedside.messages import counted, listing, nearest, quote
from bedside.patients import PatientCheck, VariableCheck
from bedside.schema import Schema
from bedside.tables.decimals import Decimals, Settled
from bedside.tables.files import read_table
from bedside.tables.layout import blank_rows, trim
from bedside.tables.lexicon import Cells, Text, encode, floats
from bedside.tables.table import Table

_MOST_NEAR_MISSES = 20
# A row of an omic table in the wrong unit would otherwise have thousands of messages.
_LONGEST_ERROR = 1000


class PatientFile(NamedTuple):
    # (rows, variables), in C order. A refused row is all NaN.
    values: Floats
    # For each row, why it was refused, or None.
    errors: list[str | None]
    # The columns that are not variables, as the file spelt them. It has no rows if there are none.
    passthrough: pl.DataFrame
    notices: list[str]


def read_patients(path: Path, schema: Schema, accept_extremes: bool = False) -> PatientFile:
    check = PatientCheck(schema)
    table = read_table(
        path, schema.columns, lambda name: check.column_of(name) is None, keeps_blank_rows=True
    )
    places = [check.column_of(name) for name in table.names]
    others = [k for k, place in enumerate(places) if place is None]
    table = _settle_blank_rows(
        table, [k for k in others if fold(table.names[k]) != fold(schema.outcome.name)]
    )
    used = {place: k for k, place in enumerate(places) if place is not None}
    own = {table.names[k]: table.columns[k].cast(pl.String) for k in others}
    if not used:
        raise BadInput(
            f"The file has none of the model's variables, {listing(schema.columns)}. "
            f"Its columns are {listing(table.names)}.",
            "file",
        )
    notices = [*table.notices, *_absences(schema, set(used), list(own))]
    errors: list[str | None] = [None] * len(table)
    values = np.full((len(table), len(schema.variables)), np.nan, order="F")
    columns = dict(zip(used, encode([table.columns[k] for k in used.values()]), strict=True))
    table.columns.clear()
    decimals = Decimals(table, columns.values())
    for place in used:
        reader = _ColumnReader(check.variables[place], accept_extremes, errors)
        values[:, place] = reader.read(columns.pop(place), decimals)
        notices += reader.notices
    for row, message in table.broken.items():
        errors[row] = message
    if any(errors):
        values[[error is not None for error in errors]] = np.nan
    return PatientFile(np.ascontiguousarray(values), errors, pl.DataFrame(own), notices)


def _settle_blank_rows(table: Table, possible_ids: list[int]) -> Table:
    """With no id, a result is matched to its patient by position, so a row of blanks must keep its place."""
    blanks = len(blank_rows(table))
    if not blanks:
        return table
    if any(0 < table.columns[k].drop_nulls().n_unique() == len(table) - blanks for k in possible_ids):
        return trim(table)
    notice = f"Took {counted(blanks, 'row')} with every cell blank for a patient with nothing known."
    return replace(table, notices=[*table.notices, notice])


def _absences(schema: Schema, present: set[int], others: list[str]) -> Iterator[str]:
    absent = [variable.name for place, variable in enumerate(schema.variables) if place not in present]
    if not absent:
        return
    yield f"The file has no column for {listing(absent, 50)}, so these are unknown for every patient."
    known = {schema.outcome.name, *schema.ignored}
    for name in [name for name in others if name not in known][:_MOST_NEAR_MISSES]:
        if meant := nearest(name, absent):
            yield f"The column {quote(name)} is not used. If it means {quote(meant)}, rename it."


class _ColumnReader:
    """Passes a column's ordinary numbers all at once, and hands each other distinct cell to the check."""

    def __init__(self, check: VariableCheck, accept_extremes: bool, errors: list[str | None]) -> None:
        self._check = check
        self._accept_extremes = accept_extremes
        self._errors = errors
        self.notices: list[str] = []

    def read(self, cells: Cells, decimals: Decimals) -> Floats:
        if not isinstance(cells, Text):
            return self._numbers(floats(cells))
        lexicon, (entries, places, _) = cells.lexicon, cells.tally()
        variable = self._check.variable
        values = np.full(len(entries), np.nan)
        settled = Settled(None)
        if not variable.levels:
            settled = decimals.settle(lexicon, entries)
            # In a file of decimal points, a lone 1,234 is as likely to be one person's decimal comma.
            if settled.example and settled.mark == ".":
                settled = Settled(None)
            self.notices += filter(None, [settled.notice(variable.name)])
            values = lexicon.numbers(entries, settled.mark)
        doubtful = lexicon.in_doubt[entries] & (settled.mark is None and not variable.levels)
        values[doubtful] = np.nan
        odd = np.flatnonzero(np.isnan(values))
        # A mark that no cell has shown says nothing of "<1,234" or "1,234 mg".
        shown = lexicon.marks_shown(entries)
        mark = shown.pop() if len(shown) == 1 else None
        read = [
            self._check.ambiguous(text) if doubt else self._check.read_text(text, self._accept_extremes, mark)
            for text, doubt in zip(lexicon.spellings(entries[odd]), doubtful[odd], strict=True)
        ]
        numbers = self._numbers(values[places])
        rows = np.flatnonzero(np.isnan(values)[places])
        numbers[rows] = self._spread(read, rows, odd.searchsorted(places[rows]))
        return numbers

    def _numbers(self, cells: Floats) -> Floats:
        check = self._check
        low, high = check.limits if self._accept_extremes else check.plausible
        is_odd = ~np.isnan(cells) if check.variable.levels else (cells < low) | (cells > high)
        for mark in check.missing_numbers:
            is_odd |= cells == mark
        if not is_odd.any():
            return cells
        rows = np.flatnonzero(is_odd)
        distinct = np.unique(cells[rows])
        read = [check.read_number(value, self._accept_extremes) for value in distinct.tolist()]
        numbers = cells.copy()
        numbers[rows] = self._spread(read, rows, distinct.searchsorted(cells[rows]))
        return numbers

    def _spread(self, read: list[float | Fault], rows: Ints, which: Ints) -> Floats:
        """Give each of the rows the value, or the error, of its distinct cell."""
        faults = {k: fault.message for k, fault in enumerate(read) if isinstance(fault, Fault)}
        if faults:
            failed = np.isin(which, list(faults))
            for row, k in zip(rows[failed].tolist(), which[failed].tolist(), strict=True):
                earlier = self._errors[row]
                if earlier is None:
                    self._errors[row] = faults[k]
                elif len(earlier) < _LONGEST_ERROR:
                    self._errors[row] = f"{earlier} {faults[k]}"
        return np.array([np.nan if isinstance(value, Fault) else value for value in read], np.float64)[which]
