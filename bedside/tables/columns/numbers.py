"""Reading a column of numbers, with the bounds, units and stray words among them."""

from collections import Counter
from collections.abc import Sequence
from math import inf, isnan

import numpy as np

from bedside.data import (
    MAX_MAGNITUDE,
    POSSIBLE_MISSING_MARKS,
    Flags,
    Floats,
    Ints,
    clean_text,
    counted,
    fold_case,
    level_key,
    level_number,
    listing,
    number_text,
    parse_number,
    quote,
    split_inequality,
)
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.columns.column import Column, Setting
from bedside.tables.columns.dates import DATE, are_numbered_dates, numbered_days
from bedside.tables.columns.identifiers import RECORD_ID, ROW_NUMBER, names_someone, why_not_a_measurement
from bedside.tables.columns.suspicions import odd_numbers
from bedside.tables.decimals import DecimalMarks
from bedside.tables.lexicon import Lexicon

_MAX_GAPS = 20
_LONGEST_GAP = 40
_BARS = 24


def numbers_of(
    column: Column, lexicon: Lexicon, entries: Ints, counts: Ints, decimals: DecimalMarks
) -> Floats:
    """The value of each entry."""
    mark: str | None = column.entry.decimal
    if mark is None:
        settled = decimals.settle(lexicon, entries)
        mark = settled.mark
        if mark is None:
            raise _ambiguous(column.name, settled.example or "")
        if notice := settled.notice(column.name):
            column.findings.append({"variable": column.name, "kind": "ambiguous_number", "message": notice})
    values = lexicon.numbers(entries, mark)
    odd = np.flatnonzero(np.isnan(values) & ~lexicon.is_missing[entries])
    if len(odd):
        shown = {mark} if column.entry.decimal else lexicon.marks_shown(entries)
        values[odd] = _odd_cells(column, lexicon.spellings(entries[odd]), counts[odd].tolist(), shown)
        if column.unit == "%":
            _scale_fractions(column, values, lexicon.is_number[entries], counts)
    return values


def _scale_fractions(column: Column, values: Floats, is_bare: Flags, counts: Ints) -> None:
    """Beside `65%`, a bare 0.55 is a spreadsheet's cell that lost its format. A bare 55 is as typed."""
    signed = values[~is_bare & ~np.isnan(values)]
    if not len(signed):
        return
    is_fraction = is_bare & (values > 0) & (values <= 1)
    # Where the percentages themselves come near 1, a bare 0.5 may be half of one percent.
    if is_fraction.any() and np.quantile(signed, 0.1) >= 5:
        example = number_text(float(values[is_fraction][0]))
        values[is_fraction] = (100 * values[is_fraction]).round(10)
        cells = f"{counted(int(counts[is_fraction].sum()), 'cell')}, such as {example}"
        column.note("fractions", f"has a fraction among percentages in {cells}. Each was multiplied by 100.")


def _odd_cells(column: Column, texts: Sequence[str], counts: Sequence[int], shown: set[str]) -> list[float]:
    """Read the bounds, numbers with units and stray words in a column of numbers."""
    parts = [split_inequality(text, column.unit) for text in texts]
    both = [parse_number(digits) for _, digits in parts]
    shown = shown | {"," if isnan(b.point) else "." for b in both if isnan(b.point) != isnan(b.comma)}
    marks = set(map(level_key, column.entry.missing))
    bounds: Counter[str] = Counter()
    strays: Counter[str] = Counter()
    values = []
    for text, count, (side, digits), number in zip(texts, counts, parts, both, strict=True):
        if number.is_ambiguous and len(shown) != 1 and "," in digits:
            raise _ambiguous(column.name, digits)
        values.append(number.with_decimal("," if shown == {","} else "."))
        if fold_case(text) in POSSIBLE_MISSING_MARKS or (marks and level_key(text) in marks):
            values[-1] = np.nan
            column.marks.append(clean_text(text))
        elif isnan(values[-1]):
            strays[clean_text(text)] += count
        elif side:
            bounds[clean_text(text)] += count
    if bounds:
        cells = f"{counted(bounds.total(), 'cell')} ({listing(sorted(bounds), 5)})"
        column.note("bounds", f"has a bound in {cells}. Each was read as the number at its bound.")
    if strays:
        # A text with a digit may be a real result, so a patient's is never passed over.
        words = [text for text, _ in strays.most_common() if not any(map(str.isdigit, text))]
        column.gaps = sorted([text for text in words if len(text) <= _LONGEST_GAP][:_MAX_GAPS])
        column.marks += column.gaps
        cells = f"{counted(strays.total(), 'cell')} ({listing(sorted(strays), 5)})"
        column.note("stray_text", f"has text that is not a number in {cells}. Each was taken as missing.")
    return values


def _ambiguous(name: str, text: str) -> BadInput:
    low, high = map(number_text, sorted(parse_number(text)))
    return BadInput(
        f"{quote(text)} in {quote(name)} is ambiguous: it may mean {low} or {high}. Save the file without "
        'thousands marks, or give the column "decimal": "." or "," in the dictionary.',
        name,
    )


def from_numbers(column: Column, setting: Setting) -> None:
    entry = column.entry
    values = column.values
    for mark in entry.missing:
        if (marked := values == level_number(mark)).any():
            values[marked] = np.nan
            column.marks.append(mark)
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(inf, "right")]
    low = -MAX_MAGNITUDE if entry.min is None else entry.min
    high = MAX_MAGNITUDE if entry.max is None else entry.max
    if len(ordered) and (ordered[0] < low or ordered[-1] > high):
        outside = (values < low) | (values > high)
        cells = f"{counted(int(outside.sum()), 'cell')}, such as {number_text(float(values[outside][0]))}"
        column.note("outside_limits", f"is outside its limits in {cells}. Each was taken as missing.")
        values[outside] = np.nan
        ordered = ordered[(ordered >= low) & (ordered <= high)]
    column.missing = len(values) - len(ordered)
    if not len(ordered) and column.findings and entry.kind == "number":
        raise BadInput(f"No value fits the dictionary: {column.findings[-1]['message']}", column.name)
    distinct = np.concatenate((ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]))
    if column.ignore_if_constant(len(distinct), number_text(distinct[0]) if len(distinct) == 1 else ""):
        return
    if entry.kind == "category" or (entry.kind is None and len(distinct) <= 2):
        column.set_levels(
            [level_key(repr(value)) for value in distinct[: limits.MAX_LEVELS].tolist()], len(distinct)
        )
        values[:] = np.where(np.isnan(values), np.nan, distinct.searchsorted(values))
        if not setting.is_omic:
            column.distribution = np.diff(ordered.searchsorted(distinct, "right"), prepend=0).tolist()
        return
    why = None
    if entry.kind is None:
        if max(-distinct[0], distinct[-1]) > 1000 and are_numbered_dates(
            column.words, distinct, setting.is_omic
        ):
            why = DATE
            if (days := numbered_days(values, distinct)) is not None:
                values[:] = days
                column.holds_days = True
        else:
            why = why_not_a_measurement(column, distinct, setting)
    # A row number or a count of days can still put the rows in order. A record's number is not kept.
    if why != RECORD_ID and not column.holds_days:
        _describe(column, ordered, distinct, setting.is_omic)
    if why:
        column.ignore(why)
        column.is_id = why in (RECORD_ID, ROW_NUMBER) and names_someone(column)


def _describe(column: Column, ordered: Floats, distinct: Floats, is_omic: bool) -> None:
    low = float(ordered[0])
    high = float(ordered[-1])
    column.kind = "number"
    column.range = (low, high)
    column.usual = _quantile(ordered, 0.01), _quantile(ordered, 0.99)
    if max(-low, high) >= 1000:
        sample = ordered[:: 1 + len(ordered) // 1000]
        hundredths = 100 * sample[np.abs(sample) < 1000]
        column.has_thousandths = bool(
            (np.abs(hundredths - hundredths.round()) > 0.01).sum() > 0.02 * len(sample)
        )
    if not is_omic:
        # Whole numbers get whole bars, or some bars would be empty by rounding alone.
        bars = int(high - low) + 1 if high - low < 2 * _BARS and not (distinct % 1).any() else _BARS
        edges = ordered.searchsorted(np.linspace(low, high, bars + 1)[1:-1])
        column.distribution = np.diff(edges, prepend=0, append=len(ordered)).tolist()
    for kind, predicate in odd_numbers(column, ordered, distinct, is_omic):
        column.note(kind, predicate)


def _quantile(ordered: Floats, share: float) -> float:
    whole, part = divmod(share * (len(ordered) - 1), 1)
    below = ordered.item(int(whole))
    above = ordered.item(min(int(whole) + 1, len(ordered) - 1))
    return below + part * (above - below)
