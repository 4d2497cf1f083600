"""Deciding whether a column holds numbers, words or codes."""

from collections import Counter
from dataclasses import replace
from math import isnan

import numpy as np
import polars as pl

from bedside.data import (
    MAX_EXACT_DIGITS,
    Flags,
    Floats,
    Ints,
    VariableEntry,
    clean_text,
    level_key,
    parse_number,
    plain_words,
    quote,
    reads_as,
    split_inequality,
    split_unit,
    unit_key,
)
from bedside.errors import BadInput
from bedside.tables.lexicon import Cells, Lexicon, Text, as_text, floats
from bedside.tables.values.categories import from_words
from bedside.tables.values.codes import why_codes
from bedside.tables.values.column import Column, Draft, Setting
from bedside.tables.values.dates import are_written_dates
from bedside.tables.values.numbers import from_numbers, is_marked_number, lower_bounds, numbers_of

_EXAMPLES = 200
# Up to this many numbers among words may be grades, as in 1, 2, 3, 4, "Unknown".
_MAX_GRADES = 5
_LONGEST_UNIT = 12


def read_column(name: str, entry: VariableEntry, cells: Cells, room: Floats, setting: Setting) -> Column:
    """The column that these cells make. Its values are written into `room`."""
    if entry.kind != "ignored":
        return _read(Draft(name, entry, room), cells, setting)
    # It is read all the same, since it may be a site, a date or an existing score.
    try:
        column = _read(Draft(name, entry.model_copy(update={"kind": None}), room), cells, setting)
    except BadInput:
        room[:] = cells.codes if isinstance(cells, Text) else floats(cells)
        return Column(name, entry, room, "text", int(np.isnan(room).sum()), len(np.unique(room)))
    return replace(column, entry=entry)


def _read(draft: Draft, cells: Cells, setting: Setting) -> Column:
    entry = draft.entry
    draft.unit = entry.unit
    draft.exact = entry.kind == "code"
    has_levels = bool(entry.levels or entry.order)
    if not isinstance(cells, Text):
        is_code = draft.exact or (not setting.is_omic and reads_as("diagnosis code", plain_words(draft.name)))
        if not (has_levels or is_code):
            draft.values[:] = floats(cells)
            return from_numbers(draft, setting)
        cells = as_text(cells.cast(pl.String).str.strip_suffix(".0"))
    lexicon = cells.lexicon
    entries, places, counts = cells.tally()
    known = _known_entries(draft, lexicon, entries)
    draft.marks += filter(None, map(clean_text, lexicon.spellings(entries[~known])))
    is_value = known & ~lexicon.may_be_gap[entries]
    if entry.kind in (None, "category") and not (
        setting.is_omic and lexicon.is_number[entries[is_value]].all()
    ):
        why = why_codes(draft, _examples(lexicon, entries, is_value), setting.decimals)
        draft.exact = why is not None
        if why and entry.kind is None:
            draft.note("codes", f"was read as exact codes, because {why}.")
    if draft.exact or has_levels or not _is_numeric(draft, lexicon, entries[is_value], counts[is_value]):
        return from_words(draft, cells, entries, places, counts, known)
    draft.values[:] = numbers_of(draft, lexicon, entries, counts, setting.decimals)[places]
    column = from_numbers(draft, setting)
    if any(each["kind"] == "bounds" for each in draft.findings):
        return replace(column, lower_bounds=lower_bounds(lexicon, entries, draft.unit)[places])
    return column


def _known_entries(draft: Draft, lexicon: Lexicon, entries: Ints) -> Flags:
    """Which entries are not gaps. `Na` is sodium beside other analytes, or if the dictionary has it."""
    known: Flags = ~lexicon.is_missing[entries]
    marks = lexicon.spellings(entries[~known])
    if "Na" in marks and len(entries) <= _EXAMPLES:
        is_stated = "Na" in (*draft.entry.levels, *draft.entry.order)
        others = lexicon.spellings(entries[known])
        if is_stated or any(reads_as("electrolyte", plain_words(text)) for text in others):
            known[np.flatnonzero(~known)[marks.index("Na")]] = True
    return known


def _examples(lexicon: Lexicon, entries: Ints, chosen: Flags) -> list[str]:
    """Words come first, since a few of them can show that all the numbers are codes."""
    words, numbers = (entries[chosen & (lexicon.is_number[entries] == side)] for side in (False, True))
    spread = numbers[:: 1 + len(numbers) // (2 * _EXAMPLES)]
    return list(dict.fromkeys(map(clean_text, lexicon.spellings(np.append(words[:_EXAMPLES], spread)))))


def _is_numeric(draft: Draft, lexicon: Lexicon, entries: Ints, counts: Ints) -> bool:
    kind = draft.entry.kind
    if kind not in (None, "number"):
        return False
    is_number = lexicon.is_number[entries]
    if is_number.all():
        if kind is None and len(entries) < 2:
            return False
        # Numbers too long for a float to tell apart are codes.
        return kind == "number" or not (np.abs(lexicon.point[entries]) >= 10**MAX_EXACT_DIGITS).all()
    words = entries[~is_number]
    examples = [clean_text(text) for text in lexicon.spellings(words[:_EXAMPLES])]
    marks = set(map(level_key, draft.entry.missing))
    examples = [text for text in examples if level_key(text) not in marks]
    if kind is None and examples and are_written_dates(examples) and len(words) > is_number.sum():
        return False
    bare = lexicon.numbers(entries[is_number], ".")
    if _takes_unit(draft, examples, bare) or kind == "number" or (not examples and len(words) <= _EXAMPLES):
        return True
    numbers = len(np.unique(bare))
    few_words = counts[~is_number].sum() <= max(1, 0.05 * counts.sum())
    only_bounds = all(split_inequality(text, None)[0] for text in examples)
    # Taking many cells such as "6.1 H" as missing would hide the very patients who matter.
    marked = sum(is_marked_number(text) and isnan(_number_in(text, draft.unit)) for text in examples)
    only_strays = numbers > 2 * len(words) and marked <= _MAX_GRADES
    return bool((numbers > 2 and few_words) or (numbers > _MAX_GRADES and (only_bounds or only_strays)))


def _takes_unit(draft: Draft, words: list[str], bare: Floats) -> bool:
    """Whether the words are numbers with one unit, as in `72 kg`. It then becomes the column's."""
    parts = [split_unit(text) for text in words]
    amounts = [(_number_in(number, None), unit) for number, unit in parts if 0 < len(unit) <= _LONGEST_UNIT]
    amounts = [(value, unit) for value, unit in amounts if not isnan(value)]
    keys = Counter(unit_key(unit) for _, unit in amounts)
    if not keys:
        return False
    key, count = keys.most_common(1)[0]
    values = [value for value, unit in amounts if unit_key(unit) == key]
    written = next(unit for _, unit in amounts if unit_key(unit) == key)
    is_stated = draft.unit is not None and unit_key(draft.unit) == key
    if key == "%" or is_stated:
        # However few they are, unless they are bands, or doses beside other levels.
        plain = sum(not split_inequality(text, written)[0] and bool(split_unit(text)[1]) for text in words)
        marked = sum(any(map(str.isdigit, text)) for text in words)
        is_shared = plain and count >= 0.9 * marked and count + len(bare) > 2 * (len(words) - count)
    else:
        is_common = count > 0.9 * len(words) and (len(words) > 10 or draft.entry.kind == "number")
        # People write a unit where it is not the usual one, so bare numbers of another size do not share it.
        is_shared = is_common and (len(bare) < 3 or bool(min(values) <= np.median(bare) <= max(values)))
    if not is_shared:
        return False
    if draft.unit and not is_stated:
        if len(bare) > count and key != "%":
            return False
        raise BadInput(
            f"The cells of {quote(draft.name)} are in {quote(written)}, but its unit in the dictionary is "
            f"{quote(draft.unit)}. Values are not converted, so give the unit that the file uses.",
            f"dictionary.variables.{draft.name}.unit",
        )
    draft.unit = draft.unit or written
    return True


def _number_in(text: str, unit: str | None) -> float:
    return parse_number(split_inequality(text, unit)[1]).with_decimal(".")
