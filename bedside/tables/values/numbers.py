"""Reading a column of numbers, with the bounds, units and stray words among them."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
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
from bedside.tables.decimals import DecimalMarks
from bedside.tables.lexicon import Lexicon
from bedside.tables.values.column import Column, Draft, Setting, too_many_levels
from bedside.tables.values.oddities import odd_numbers

_MAX_GAPS = 20
_LONGEST_GAP = 40
# This many rows with 0 are no one's slip.
_MIN_ZEROS = 3
_BARS = 24
_MARKED_NUMBER = re.compile(r"""[-+<>=("'$€£ ]*[0-9][0-9.,/ ]*[^0-9]{0,6}""")


def is_marked_number(word: str) -> bool:
    """Whether this is a measurement with something added, such as `6.1 H`, `$40` or `120/80`."""
    return bool(_MARKED_NUMBER.fullmatch(word))


def lower_bounds(lexicon: Lexicon, entries: Ints, unit: str | None) -> Flags:
    """Which entries are bounds such as `>730`."""
    is_word = ~lexicon.is_number[entries]
    is_bound = np.zeros(len(entries), np.bool_)
    is_bound[is_word] = [
        split_inequality(text, unit)[0] == ">" for text in lexicon.spellings(entries[is_word])
    ]
    return is_bound


def numbers_of(draft: Draft, lexicon: Lexicon, entries: Ints, counts: Ints, decimals: DecimalMarks) -> Floats:
    """The value of each entry."""
    mark: str | None = draft.entry.decimal
    if mark is None:
        settled = decimals.settle(lexicon, entries)
        mark = settled.mark
        if mark is None:
            raise _ambiguous(draft.name, settled.example or "")
        if notice := settled.notice(draft.name):
            draft.findings.append({"variable": draft.name, "kind": "ambiguous_number", "message": notice})
    values = lexicon.numbers(entries, mark)
    odd = np.flatnonzero(np.isnan(values) & ~lexicon.is_missing[entries])
    if len(odd):
        shown = {mark} if draft.entry.decimal else lexicon.marks_shown(entries)
        values[odd] = _odd_cells(draft, lexicon.spellings(entries[odd]), counts[odd].tolist(), shown)
        if draft.unit == "%":
            _scale_fractions(draft, values, lexicon.is_number[entries], counts)
    return values


def _scale_fractions(draft: Draft, values: Floats, is_bare: Flags, counts: Ints) -> None:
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
        draft.note("fractions", f"has a fraction among percentages in {cells}. Each was multiplied by 100.")


def _odd_cells(draft: Draft, texts: Sequence[str], counts: Sequence[int], shown: set[str]) -> list[float]:
    """Read the bounds, numbers with units and stray words in a column of numbers."""
    parts = [split_inequality(text, draft.unit) for text in texts]
    both = [parse_number(digits) for _, digits in parts]
    shown = shown | {"," if isnan(b.point) else "." for b in both if isnan(b.point) != isnan(b.comma)}
    marks = set(map(level_key, draft.entry.missing))
    bounds: Counter[str] = Counter()
    strays: Counter[str] = Counter()
    values = []
    for text, count, (side, digits), number in zip(texts, counts, parts, both, strict=True):
        if number.is_ambiguous and len(shown) != 1 and "," in digits:
            raise _ambiguous(draft.name, digits)
        values.append(number.with_decimal("," if shown == {","} else "."))
        if fold_case(text) in POSSIBLE_MISSING_MARKS or (marks and level_key(text) in marks):
            values[-1] = np.nan
            draft.marks.append(clean_text(text))
        elif isnan(values[-1]):
            strays[clean_text(text)] += count
        elif side:
            bounds[clean_text(text)] += count
    if bounds:
        cells = f"{counted(bounds.total(), 'cell')} ({listing(sorted(bounds), 5)})"
        draft.note("bounds", f"has a bound in {cells}. Each was read as the number at its bound.")
    if strays:
        # A text with a digit may be a real result, so a patient's is never passed over.
        words = [text for text, _ in strays.most_common() if not any(map(str.isdigit, text))]
        draft.gaps = sorted([text for text in words if len(text) <= _LONGEST_GAP][:_MAX_GAPS])
        draft.marks += draft.gaps
        cells = f"{counted(strays.total(), 'cell')} ({listing(sorted(strays), 5)})"
        draft.note("stray_text", f"has text that is not a number in {cells}. Each was taken as missing.")
    return values


def _ambiguous(name: str, text: str) -> BadInput:
    low, high = map(number_text, sorted(parse_number(text)))
    return BadInput(
        f"{quote(text)} in {quote(name)} is ambiguous: it may mean {low} or {high}. Save the file without "
        'thousands marks, or give the column "decimal": "." or "," in the dictionary.',
        name,
    )


def from_numbers(draft: Draft, setting: Setting) -> Column:
    """The column whose numbers are in the draft: a number, or a category if it has two values."""
    entry = draft.entry
    values = draft.values
    for mark in entry.missing:
        if (marked := values == level_number(mark)).any():
            values[marked] = np.nan
            draft.marks.append(mark)
    ordered = np.sort(values)
    ordered = ordered[: ordered.searchsorted(inf, "right")]
    minimum, maximum = entry.limits
    low = -MAX_MAGNITUDE if minimum is None else minimum
    high = MAX_MAGNITUDE if maximum is None else maximum
    if len(ordered) and (ordered[0] < low or ordered[-1] > high):
        outside = (values < low) | (values > high)
        cells = f"{counted(int(outside.sum()), 'cell')}, such as {number_text(float(values[outside][0]))}"
        draft.note("outside_limits", f"is outside its limits in {cells}. Each was taken as missing.")
        values[outside] = np.nan
        ordered = ordered[(ordered >= low) & (ordered <= high)]
    if not len(ordered) and draft.findings and entry.kind == "number":
        raise BadInput(f"No value fits the dictionary: {draft.findings[-1]['message']}", draft.name)
    distinct = np.concatenate((ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]))
    missing = len(values) - len(ordered)
    column = partial(
        Column,
        draft.name,
        entry,
        values,
        missing=missing,
        distinct=len(distinct),
        marks=tuple(draft.marks),
        gaps=tuple(draft.gaps),
        unit=draft.unit,
    )
    is_constant = not len(distinct) or (len(distinct) == 1 and not missing)
    if is_constant and entry.kind == "number":
        return column("constant", levels=tuple(map(number_text, distinct)), findings=tuple(draft.findings))
    if entry.kind == "category" or (entry.kind is None and len(distinct) <= 2):
        if len(distinct) > limits.MAX_LEVELS:
            raise too_many_levels(draft.name)
        values[:] = np.where(np.isnan(values), np.nan, distinct.searchsorted(values))
        sizes = (
            None if setting.is_omic else np.diff(ordered.searchsorted(distinct, "right"), prepend=0).tolist()
        )
        return column(
            "constant" if is_constant else "category",
            levels=tuple(level_key(repr(value)) for value in distinct.tolist()),
            distribution=sizes,
            findings=tuple(draft.findings),
        )
    is_whole = distinct.item(0).is_integer() and bool((distinct == np.floor(distinct)).all())
    for kind, predicate in odd_numbers(draft, ordered, distinct, setting.is_omic):
        draft.note(kind, predicate)
    return column(
        "number",
        range=(ordered.item(0), ordered.item(-1)),
        usual=(_quantile(ordered, 0.01), _quantile(ordered, 0.99)),
        median=ordered.item(len(ordered) // 2),
        is_whole=is_whole,
        has_thousandths=_has_thousandths(ordered),
        has_zeros=_has_zeros(ordered),
        distribution=None if setting.is_omic else _histogram(ordered, is_whole),
        findings=tuple(draft.findings),
    )


def _has_zeros(ordered: Floats) -> bool:
    if ordered.item(0) > 0 or _quantile(ordered, 0.01) <= 0:
        return False
    return bool(ordered.searchsorted(0, "right") - ordered.searchsorted(0) >= _MIN_ZEROS)


def _has_thousandths(ordered: Floats) -> bool:
    if max(-ordered.item(0), ordered.item(-1)) < 1000:
        return False
    sample = ordered[:: 1 + len(ordered) // 1000]
    hundredths = 100 * sample[np.abs(sample) < 1000]
    return bool((np.abs(hundredths - hundredths.round()) > 0.01).sum() > 0.02 * len(sample))


def _histogram(ordered: Floats, is_whole: bool) -> list[int]:
    low = ordered.item(0)
    high = ordered.item(-1)
    # Whole numbers get whole bars, or some bars would be empty by rounding alone.
    bars = int(high - low) + 1 if is_whole and high - low < 2 * _BARS else _BARS
    edges = ordered.searchsorted(np.linspace(low, high, bars + 1)[1:-1])
    counts: list[int] = np.diff(edges, prepend=0, append=len(ordered)).tolist()
    return counts


def _quantile(ordered: Floats, share: float) -> float:
    whole, part = divmod(share * (len(ordered) - 1), 1)
    below = ordered.item(int(whole))
    above = ordered.item(min(int(whole) + 1, len(ordered) - 1))
    return below + part * (above - below)
