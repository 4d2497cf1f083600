"""Columns that say which row this is, whose it is or when, and nothing about the patient."""

import re
from collections.abc import Sequence
from math import isnan, sqrt

import numpy as np

from bedside.data import Flags, Floats, Ints, listing, parse_number
from bedside.tables.plan import Role
from bedside.tables.suggest.measures import sample_rows
from bedside.tables.suggest.verdicts import Verdict
from bedside.tables.values.column import Column
from bedside.tables.values.columns import Columns
from bedside.tables.values.dates import are_numbered_dates, may_be_study_days
from bedside.tables.values.numbers import is_marked_number

_ROW_NUMBER = Verdict("row_number", "It looks like a row number.")
_RECORD_ID = Verdict("id", "It looks like a record id.")
_DATE = Verdict("date", "It holds dates or times.")

# With fewer values, measurements may all differ, or be in order, by chance.
_MIN_VALUES = 20
# Up to this many values under a name such as `admission_type_id` are codes for something real.
MAX_CODES = 50
_MAX_SAMPLE = 20_000
# An id is judged on this many pairs of neighbouring rows, against this many other columns.
_MAX_PAIRS = 1000
_MAX_WITNESSES = 50
_TOKEN = re.compile(r"(?=.*\d)[\w-]+")


def own_verdict(column: Column, table: Columns) -> Verdict | None:
    """Why the column cannot predict, if its own values and name show that."""
    declared = table.declared.get(column.name)
    if column.form == "date" or (declared and declared.kind == "date"):
        return _DATE
    if column.name in table.stranded:
        return Verdict("unusable", "It has values only in the rows that were left out.", is_certain=False)
    if column.form == "constant":
        return Verdict("unusable", "It is constant." if column.distinct else "It has no values.")
    if column.distinct == 1 and not column.entry.blank_is_finding:
        reason = "It is constant. If a blank means something, set blank_is_finding in the dictionary."
        return Verdict("unusable", reason)
    if declared and declared.is_index:
        return Verdict("row_number", "It is the data frame's index.")
    if column.form == "number":
        return _of_numbers(column, table)
    return _of_words(column) if column.examples and not column.entry.levels else None


def _is_named_as_id(column: Column) -> bool:
    if column.distinct > 2 and column.is_named("record id"):
        return True
    is_sparse = column.distinct >= 5 and 3 * column.distinct >= column.known
    if (is_sparse or column.distinct > MAX_CODES) and column.is_named("loose id"):
        return True
    # `visit_no` may as well count a patient's visits, which predicts.
    has_very_many = column.distinct > 200 or 2 * column.distinct > column.known
    return has_very_many and column.is_named("counted occasion")


def _of_numbers(column: Column, table: Columns) -> Verdict | None:
    assert column.range
    low, high = column.range
    is_omic = table.setting.is_omic
    if max(-low, high) > 1000 and (low >= 1e7 or not is_omic):
        sample = column.values[:: 1 + len(column.values) // _MAX_SAMPLE]
        distinct = np.union1d(sample[~np.isnan(sample)], column.range)
        if are_numbered_dates(column, distinct, is_omic):
            return _DATE
        if may_be_study_days(distinct) and not _is_named_as_id(column):
            return Verdict("date", "Its few values could be dates, as Excel counts them.", is_certain=False)
    if low < 0 or not column.is_whole:
        return None
    count = column.distinct
    if count == column.known >= 5:
        # From 1 to n, though the rows with no outcome have left holes.
        if (high - low + 1 == count and low <= 1) or (not column.missing and high <= table.file_rows):
            return _ROW_NUMBER
        # Counting on from 1001 is the same. A short run such as 40, 41, 42 may be ages.
        if low > 120 and count >= _MIN_VALUES and (np.diff(column.values) == 1).mean() > 0.9:
            return _ROW_NUMBER
    if is_omic:
        return _RECORD_ID if column.is_named("record id") else None
    if _is_named_as_id(column):
        return _RECORD_ID
    if count >= max(10, 0.95 * column.known) and not (low > 2 and high <= 120):
        is_in_order = count >= _MIN_VALUES and high - low <= 20 * count and _is_in_order(column.values)
        is_counted = is_in_order or high - low <= 5 * count
        if column.is_named("run-on id"):
            return Verdict("id", _RECORD_ID.reason, is_certain=is_counted)
        if column.is_named("row number") and is_counted:
            return _ROW_NUMBER
        if is_in_order:
            return Verdict(
                "row_number", "Its values rise from row to row, as row numbers do.", is_certain=False
            )
    has_one_length = low >= 1e4 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if has_one_length and count >= _MIN_VALUES and (column.values[:1000] % 10 > 0).any():
        if low >= 1e7:
            return Verdict(
                "id", "Its numbers are long and of one length, as a record id's are.", is_certain=False
            )
        if _is_even(column.values):
            return Verdict(
                "id", "Its numbers have one length and an even spread, as a record id's are.", False
            )
    return None


def _is_in_order(values: Floats) -> bool:
    """Whether the values rise, or fall, from row to row. They may start again at each class."""
    steps = np.diff(values)
    return bool(min((steps < 0).sum(), (steps > 0).sum()) <= max(1, len(values) // 50))


def _is_even(values: Floats) -> bool:
    """Whether the values are uniform by Kolmogorov's distance. Measurements gather about a middle."""
    sample = np.unique(values[sample_rows(len(values), 1000)])
    sample = sample[~np.isnan(sample)]
    if len(sample) < _MIN_VALUES:
        return False
    # Years counted in days are even too, but they come in steps.
    if sample[0] < 1e6 and np.gcd.reduce(np.diff(sample).astype(np.int64)) > 1:
        return False
    distance = np.abs((sample - sample[0]) / (sample[-1] - sample[0]) - np.linspace(0, 1, len(sample))).max()
    return bool(distance < min(0.12, 1.7 / sqrt(len(sample))))


def _of_words(column: Column) -> Verdict | None:
    examples = column.examples
    distinct = column.distinct
    if distinct > 2 and _is_named_as_id(column):
        return _RECORD_ID
    if distinct < 5:
        return None
    length = sum(len(text.split()) for text in examples) / len(examples)
    words = [] if column.exact else [text for text in examples if isnan(parse_number(text).with_decimal("."))]
    mixed = Verdict(
        "unusable", f"It mixes numbers with text such as {listing(words[:3])}. Write those as plain numbers."
    )
    # In a long table a measurement repeats, so it would otherwise pass for a category of many levels.
    if distinct > _MIN_VALUES and words and sum(map(is_marked_number, words)) > 0.8 * len(words):
        return mixed
    is_sparse = 2 * distinct > column.known and not column.is_named("diagnosis code")
    if distinct == column.known or (distinct > 10 and (is_sparse or length > 8)):
        if 0 < len(words) < 0.8 * len(examples):
            return mixed
        if length > 1.5:
            return Verdict("unusable", "It looks like free text.")
        role: Role = "id" if _are_tokens(examples) else "unusable"
        return Verdict(role, "Most rows have a value of their own, as with a record id.")
    return None


def _are_tokens(texts: Sequence[str]) -> bool:
    """Whether the texts are such as `P0017`."""
    return sum(1 for text in texts if _TOKEN.fullmatch(text.strip())) > 0.9 * len(texts)


def may_name_patients(column: Column) -> bool:
    """Whether the column's values repeat, and are not those of a place or a diagnosis."""
    is_other = column.is_named("address") or column.is_named("diagnosis code") or column.is_named("site id")
    return 1 < column.distinct < column.known and not is_other


def unnamed_id(table: Columns, columns: Sequence[Column]) -> dict[str, Verdict]:
    """The one of these columns, if any, whose values repeat as a patient's id would, whatever its name.

    Its sign is that other columns, such as age or the outcome, are fixed for each of its values.
    """
    rows = np.union1d(
        sample_rows(len(table.positions), _MAX_SAMPLE), np.arange(min(len(table.positions), 1000))
    )
    varied = (
        each for each in table.others if each.form in ("number", "category", "date") and each.distinct > 1
    )
    witnesses = [table.status, *varied][:_MAX_WITNESSES]
    candidates = [each for each in columns if _could_be_id(each) and may_name_patients(each)]
    if table.setting.is_omic:
        candidates = sorted(candidates, key=lambda each: each.form == "number")[:_MAX_WITNESSES]
    found = []
    for column in candidates:
        fixed = _count_fixed(column, witnesses, rows)
        is_serial = _is_serial(column)
        if fixed or (is_serial and column.form != "number"):
            found.append(((is_serial, fixed, column.distinct), column))
    if not found:
        return {}
    (is_serial, fixed, _), column = max(found, key=lambda each: each[0])
    sign = "other columns are fixed for each of its values" if fixed else "its values are numbered labels"
    reason = f"It looks like a patient's id that repeats: {sign}."
    # With nothing fixed in so many rows, they are more likely a village's than a patient's.
    role: Role = "id" if fixed or column.known <= 20 * column.distinct else "predictor"
    return {
        column.name: Verdict(
            role,
            reason,
            is_certain=bool(is_serial and fixed),
            kind="group" if role == "predictor" else "ignored",
        )
    }


def _could_be_id(column: Column) -> bool:
    if column.distinct < 10 or 5 * column.missing > len(column.values):
        return False
    if column.form == "number":
        return column.is_whole and column.range is not None and column.range[0] >= 0
    return column.distinct > MAX_CODES or _are_tokens(column.examples or column.levels)


def _is_serial(column: Column) -> bool:
    """Whether the values are numbered as `P001` to `P120`, or from 1 to n with each one's rows together."""
    if column.distinct < _MIN_VALUES:
        return False
    if column.form != "number":
        shapes = {re.sub(r"\d+", "0", text) for text in column.examples}
        return len(shapes) == 1 and _are_tokens(column.examples) and not column.exact
    assert column.range
    is_dense = column.range[0] <= 1 and column.range[1] <= 1.25 * column.distinct
    return is_dense and int(np.count_nonzero(np.diff(column.values))) < column.distinct


def _count_fixed(column: Column, witnesses: Sequence[Column], rows: Ints) -> int:
    """The number of witnesses that have one value for each value of the column, far beyond chance."""
    cells = column.values[rows]
    order = np.argsort(cells)
    steps = np.diff(cells[order])
    within = np.flatnonzero(steps == 0)
    between = np.flatnonzero(steps > 0)
    if not len(within) or not len(between):
        return 0
    # No patient has a large share of the rows, but a common diagnosis or a count of 0 does.
    if np.diff(between, prepend=-1, append=len(steps)).max() > max(0.05, 2 / column.distinct) * len(rows):
        return 0
    pairs = np.concatenate([side[:: 1 + len(side) // _MAX_PAIRS] for side in (within, between)])
    is_same = steps[pairs] == 0
    first = rows[order[pairs]]
    second = rows[order[pairs + 1]]
    return sum(
        _is_fixed(each.values[second] - each.values[first], is_same)
        for each in witnesses
        if each is not column
    )


def _is_fixed(steps: Floats, is_same: Flags) -> bool:
    """Whether a witness changes only where the id does, and both ways. An age band only goes up with age."""
    within = steps[is_same & ~np.isnan(steps)]
    if np.count_nonzero(within) > 0.01 * len(within):
        return False
    between = steps[~is_same & ~np.isnan(steps)]
    turns = min((between > 0).sum(), (between < 0).sum())
    # The second test asks for more agreement than chance would give.
    return bool(turns >= max(3, 0.05 * len(between)) and len(within) * (between != 0).mean() >= 12)
