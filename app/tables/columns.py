"""Deciding what one column of a cohort is, and reading its values."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import inf, isnan
from typing import Literal

import numpy as np

from app.tables import limits
from app.tables.decimals import Decimals
from app.tables.identifiers import why_not_a_category, why_not_a_measurement
from app.tables.lexicon import Cells, Lexicon, Text
from app.tables.report import Finding, FindingKind
from app.tables.suspicions import odd_numbers, similar_levels
from models.arrays import Flags, Floats, Ints
from models.cells import LARGEST, fold, level_key, level_number, number_text, readings, split_number, tidy
from models.dictionary import VariableEntry
from models.errors import BadInput, TooLarge
from models.messages import counted, listing, quote

_EXAMPLES = 200
# Spellings of one level differ in case and spaces, so there may be several times more of them than levels.
_MOST_SPELLINGS = 8 * limits.MAX_LEVELS
_WITH_UNIT = re.compile(r"[<>≤≥=\s]*[-+]?[\d.,]+\s?(%|°?[^\W\d_][\w/]{0,9})")


@dataclass
class Column:
    name: str
    entry: VariableEntry
    # Numbers, or positions among the levels. In an ignored column, equal cells have equal values.
    values: Floats
    kind: Literal["number", "category", "ignored"] = "ignored"
    missing: int = 0
    marks: list[str] = field(default_factory=list)
    levels: tuple[str, ...] = ()
    range: tuple[float, float] | None = None
    usual: tuple[float, float] | None = None
    unit: str | None = None
    reason: str | None = None
    findings: list[Finding] = field(default_factory=list)

    def note(self, kind: FindingKind, predicate: str) -> None:
        self.findings.append(
            {"variable": self.name, "kind": kind, "message": f"{quote(self.name)} {predicate}"}
        )

    def ignore(self, reason: str, kind: FindingKind = "ignored") -> None:
        self.kind, self.reason, self.levels, self.range = "ignored", reason, (), None
        self.findings.clear()
        if self.entry.kind != "ignored":
            self.note(kind, f"is left out. {reason}")


def read_column(column: Column, cells: Cells, decimals: Decimals, is_omic: bool = False) -> None:
    """Fill in `column`, whose values have been given room."""
    column.unit = column.entry.unit
    if not isinstance(cells, Text):
        column.values[:] = cells
        _from_numbers(column, is_omic)
    else:
        lexicon, (entries, places, counts) = cells.lexicon, cells.tally()
        known = ~lexicon.is_missing[entries]
        column.marks += filter(None, map(tidy, lexicon.spellings(entries[~known])))
        if _is_numeric(column, lexicon, entries[known], counts[known]):
            _numbers_of(column, lexicon, entries, counts, decimals).take(places, out=column.values)
            _from_numbers(column, is_omic)
        else:
            _from_words(column, lexicon, entries, counts, known).take(places, out=column.values)
    if column.entry.kind == "ignored":
        column.ignore("The dictionary says so.")


def _is_numeric(column: Column, lexicon: Lexicon, entries: Ints, counts: Ints) -> bool:
    if column.entry.kind is not None:
        return column.entry.kind == "number"
    is_number = lexicon.is_number[entries]
    if is_number.all():
        return not (np.abs(lexicon.point[entries]) >= 1e15).all()
    words = entries[~is_number]
    # "72 kg", in a column of many such, is a number.
    units = Counter(
        match[1] for text in lexicon.spellings(words[:_EXAMPLES]) if (match := _WITH_UNIT.fullmatch(text))
    )
    if len(words) > 10 and units and units.most_common(1)[0][1] > 0.9 * min(len(words), _EXAMPLES):
        column.unit = column.unit or units.most_common(1)[0][0]
        return True
    numbers = len(np.unique(lexicon.numbers(entries[is_number], ".")))
    if column.entry.missing and len(words) <= _EXAMPLES:
        marks = set(map(level_key, column.entry.missing))
        if all(level_key(text) in marks for text in lexicon.spellings(words)):
            return True
    few_words = counts[~is_number].sum() <= max(1, 0.05 * counts.sum())
    return bool(numbers > 2 and (few_words or numbers > max(10, 2 * len(words))))


def _numbers_of(column: Column, lexicon: Lexicon, entries: Ints, counts: Ints, decimals: Decimals) -> Floats:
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
    return values


def _odd_cells(column: Column, texts: Sequence[str], counts: Sequence[int], shown: set[str]) -> list[float]:
    """Read the bounds, numbers with units and stray words in a column of numbers."""
    parts = [split_number(text, column.unit) for text in texts]
    both = [readings(digits) for _, digits in parts]
    shown = shown | {"," if isnan(b.point) else "." for b in both if isnan(b.point) != isnan(b.comma)}
    marks = set(map(level_key, column.entry.missing))
    bounds: Counter[str] = Counter()
    strays: Counter[str] = Counter()
    values = []
    for text, count, (side, digits), number in zip(texts, counts, parts, both, strict=True):
        if number.in_doubt and len(shown) != 1 and "," in digits:
            raise _ambiguous(column.name, digits)
        values.append(number.under("," if shown == {","} else "."))
        if marks and level_key(text) in marks:
            values[-1] = np.nan
            column.marks.append(tidy(text))
        elif isnan(values[-1]):
            strays[tidy(text)] += count
        elif side:
            bounds[tidy(text)] += count
    if bounds:
        cells = f"{counted(bounds.total(), 'cell')} ({listing(sorted(bounds), 5)})"
        column.note("bounds", f"has a bound in {cells}. Each was read as the number at its bound.")
    if strays:
        cells = f"{counted(strays.total(), 'cell')} ({listing(sorted(strays), 5)})"
        column.note("stray_text", f"has text that is not a number in {cells}. Each was taken as missing.")
    return values


def _ambiguous(name: str, text: str) -> BadInput:
    low, high = map(number_text, sorted(readings(text)))
    return BadInput(
        f"{quote(text)} in {quote(name)} is ambiguous: it may mean {low} or {high}. Save the file without "
        'thousands marks, or give the column "decimal": "." or "," in the dictionary.',
        name,
    )


def _from_numbers(column: Column, is_omic: bool) -> None:
    entry, values = column.entry, column.values
    for mark in entry.missing:
        if (marked := values == level_number(mark)).any():
            values[marked] = np.nan
            column.marks.append(mark)
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(inf, "right")]
    low = -LARGEST if entry.min is None else entry.min
    high = LARGEST if entry.max is None else entry.max
    if len(ordered) and (ordered[0] < low or ordered[-1] > high):
        outside = (values < low) | (values > high)
        cells = f"{counted(int(outside.sum()), 'cell')}, such as {number_text(float(values[outside][0]))}"
        column.note("outside_limits", f"is outside its limits in {cells}. Each was taken as missing.")
        values[outside] = np.nan
        ordered = ordered[(ordered >= low) & (ordered <= high)]
    column.missing = len(values) - len(ordered)
    if not len(ordered):
        if column.findings and entry.kind == "number":
            raise BadInput(f"No value fits the dictionary: {column.findings[-1]['message']}", column.name)
        return column.ignore("It has no values.")
    distinct = ordered[np.concatenate(([True], ordered[1:] != ordered[:-1]))]
    if _is_constant(column, len(distinct)):
        return None
    if entry.kind == "category" or (entry.kind is None and len(distinct) <= 2):
        _set_levels(column, [number_text(value) for value in distinct[: limits.MAX_LEVELS + 1].tolist()])
        values[:] = np.where(np.isnan(values), np.nan, distinct.searchsorted(values))
    elif entry.kind is None and (
        why := why_not_a_measurement(column.name, values, distinct, len(ordered), is_omic)
    ):
        column.ignore(why)
    else:
        column.kind = "number"
        column.range = float(ordered[0]), float(ordered[-1])
        column.usual = _quantile(ordered, 0.01), _quantile(ordered, 0.99)
        for kind, predicate in odd_numbers(ordered, distinct, is_declared=entry.kind is not None):
            column.note(kind, predicate)
    return None


def _quantile(ordered: Floats, share: float) -> float:
    whole, part = divmod(share * (len(ordered) - 1), 1)
    below, above = ordered.item(int(whole)), ordered.item(min(int(whole) + 1, len(ordered) - 1))
    return below + part * (above - below)


def _from_words(column: Column, lexicon: Lexicon, entries: Ints, counts: Ints, known: Flags) -> Floats:
    """The position of each entry among the levels."""
    positions = np.where(known, np.arange(len(entries)), np.nan)
    column.missing = int(counts[~known].sum())
    places = np.flatnonzero(known)
    distinct = len(places)
    spellings: dict[str, Counter[str]] = {}
    if distinct <= _MOST_SPELLINGS:
        texts = lexicon.spellings(entries[places])
        keys = [level_key(text) for text in texts]
        marks = set(map(level_key, column.entry.missing))
        for text, key, count in zip(texts, keys, counts[places].tolist(), strict=True):
            if key in marks:
                column.missing += count
                column.marks.append(tidy(text))
            else:
                spellings.setdefault(key, Counter())[tidy(text)] += count
        order = {key: position for position, key in enumerate(sorted(spellings, key=_numbers_first))}
        positions[places] = [order.get(key, np.nan) for key in keys]
        spellings, distinct = {key: spellings[key] for key in order}, len(order)
    if not distinct:
        column.ignore("It has no values.")
    elif column.entry.kind != "ignored" and not _is_constant(column, distinct):
        examples = lexicon.spellings(entries[places[:: 1 + len(places) // _EXAMPLES]])
        why = why_not_a_category(column.name, examples, distinct, int(counts.sum()) - column.missing)
        if column.entry.kind is None and (why or distinct > limits.MAX_LEVELS):
            column.ignore(why or f"It has more than {limits.MAX_LEVELS} levels.")
        else:
            _set_levels(column, [_shown(key, used) for key, used in spellings.items()], distinct)
            for predicate in similar_levels(column.levels, [used.total() for used in spellings.values()]):
                column.note("similar_levels", predicate)
    return positions


def _numbers_first(key: str) -> tuple[float, str]:
    number = level_number(key)
    return inf if isnan(number) else number, key


def _shown(key: str, spellings: Counter[str]) -> str:
    """A level's name: the number, or else its commonest spelling."""
    if not isnan(level_number(key)):
        return key
    return min(spellings, key=lambda text: (-spellings[text], text.isupper(), fold(text) != key, text))


def _is_constant(column: Column, distinct: int) -> bool:
    if distinct > 1 or (column.missing and column.entry.blank_is_finding):
        return False
    hint = " If a blank means something, set blank_is_finding in the dictionary." if column.missing else ""
    column.ignore(f"It is constant.{hint}")
    return True


def _set_levels(column: Column, levels: Sequence[str], count: int = 0) -> None:
    if max(count, len(levels)) > limits.MAX_LEVELS:
        message = f"{quote(column.name)} has more than {limits.MAX_LEVELS} levels, the limit for a category."
        raise TooLarge(message, column.name)
    column.kind, column.levels = "category", tuple(levels)
