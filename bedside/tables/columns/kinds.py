"""Deciding whether a column holds numbers, words or codes."""

from collections import Counter
from math import isnan

import numpy as np
import polars as pl

from bedside.data import (
    MAX_EXACT_DIGITS,
    Flags,
    Floats,
    Ints,
    clean_text,
    level_key,
    parse_number,
    quote,
    split_inequality,
    split_unit,
    unit_key,
)
from bedside.errors import BadInput
from bedside.tables.columns.categories import from_words
from bedside.tables.columns.codes import is_named_as_code, why_codes
from bedside.tables.columns.column import Column, Setting
from bedside.tables.columns.dates import are_written_dates
from bedside.tables.columns.identifiers import is_marked_number, looks_like_id
from bedside.tables.columns.numbers import from_numbers, numbers_of
from bedside.tables.lexicon import Cells, Lexicon, Text, as_text, floats

_EXAMPLES = 200
# Up to this many numbers among words may be grades, as in 1, 2, 3, 4, "Unknown".
_MAX_GRADES = 5
_LONGEST_UNIT = 12


def read_column(column: Column, cells: Cells, setting: Setting) -> None:
    """Fill in `column`, whose values have been given room."""
    entry = column.entry
    if entry.kind != "ignored":
        _read(column, cells, setting)
        return
    # It is read all the same, since it may be a site, a date or an existing score.
    column.entry = entry.model_copy(update={"kind": None})
    try:
        _read(column, cells, setting)
    except BadInput:
        column.values[:] = cells.codes if isinstance(cells, Text) else floats(cells)
    column.entry = entry
    column.is_id = column.is_id or looks_like_id(column)
    column.ignore("The dictionary says so.")
    column.constant = ""
    if column.is_id:
        column.spare = None


def _read(column: Column, cells: Cells, setting: Setting) -> None:
    entry = column.entry
    column.unit = entry.unit
    column.exact = entry.kind == "code"
    if not isinstance(cells, Text):
        if not (entry.levels or column.exact or (not setting.is_omic and is_named_as_code(column.words))):
            column.values[:] = floats(cells)
            from_numbers(column, setting)
            return
        cells = as_text(cells.cast(pl.String).str.strip_suffix(".0"))
    lexicon = cells.lexicon
    (entries, places, counts) = cells.tally()
    known = ~lexicon.is_missing[entries]
    column.marks += filter(None, map(clean_text, lexicon.spellings(entries[~known])))
    is_value = known & ~lexicon.may_be_gap[entries]
    why = None
    if entry.kind in (None, "category") and not (
        setting.is_omic and lexicon.is_number[entries[is_value]].all()
    ):
        why = why_codes(column, _examples(lexicon, entries, is_value), setting.decimals)
        column.exact = why is not None
    if not column.exact and _is_numeric(column, lexicon, entries[is_value], counts[is_value]):
        column.values[:] = numbers_of(column, lexicon, entries, counts, setting.decimals)[places]
        from_numbers(column, setting)
    else:
        from_words(column, lexicon, entries, counts, known).take(places, out=column.values, mode="clip")
    if why and column.kind == "category":
        column.note("codes", f"was read as exact codes, because {why}.")


def _examples(lexicon: Lexicon, entries: Ints, chosen: Flags) -> list[str]:
    """Words come first, since a few of them can show that all the numbers are codes."""
    words, numbers = (entries[chosen & (lexicon.is_number[entries] == side)] for side in (False, True))
    spread = numbers[:: 1 + len(numbers) // (2 * _EXAMPLES)]
    return list(dict.fromkeys(map(clean_text, lexicon.spellings(np.append(words[:_EXAMPLES], spread)))))


def _is_numeric(column: Column, lexicon: Lexicon, entries: Ints, counts: Ints) -> bool:
    kind = column.entry.kind
    if column.entry.levels or kind not in (None, "number"):
        return False
    is_number = lexicon.is_number[entries]
    if is_number.all():
        if kind is None and len(entries) < 2:
            return False
        # Numbers too long for a float to tell apart are codes.
        return kind == "number" or not (np.abs(lexicon.point[entries]) >= 10**MAX_EXACT_DIGITS).all()
    words = entries[~is_number]
    examples = [clean_text(text) for text in lexicon.spellings(words[:_EXAMPLES])]
    marks = set(map(level_key, column.entry.missing))
    examples = [text for text in examples if level_key(text) not in marks]
    if kind is None and examples and are_written_dates(examples) and len(words) > is_number.sum():
        return False
    bare = lexicon.numbers(entries[is_number], ".")
    if _takes_unit(column, examples, bare) or kind == "number" or (not examples and len(words) <= _EXAMPLES):
        return True
    numbers = len(np.unique(bare))
    few_words = counts[~is_number].sum() <= max(1, 0.05 * counts.sum())
    only_bounds = all(split_inequality(text, None)[0] for text in examples)
    # Taking many cells such as "6.1 H" as missing would hide the very patients who matter.
    marked = sum(is_marked_number(text) and isnan(_number_in(text, column.unit)) for text in examples)
    only_strays = numbers > 2 * len(words) and marked <= _MAX_GRADES
    return bool((numbers > 2 and few_words) or (numbers > _MAX_GRADES and (only_bounds or only_strays)))


def _takes_unit(column: Column, words: list[str], bare: Floats) -> bool:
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
    is_stated = column.unit is not None and unit_key(column.unit) == key
    if key == "%" or is_stated:
        # However few they are, unless they are bands, or doses beside other levels.
        plain = sum(not split_inequality(text, written)[0] and bool(split_unit(text)[1]) for text in words)
        marked = sum(any(map(str.isdigit, text)) for text in words)
        is_shared = plain and count >= 0.9 * marked and count + len(bare) > 2 * (len(words) - count)
    else:
        is_common = count > 0.9 * len(words) and (len(words) > 10 or column.entry.kind == "number")
        # People write a unit where it is not the usual one, so bare numbers of another size do not share it.
        is_shared = is_common and (len(bare) < 3 or bool(min(values) <= np.median(bare) <= max(values)))
    if not is_shared:
        return False
    if column.unit and not is_stated:
        if len(bare) > count and key != "%":
            return False
        raise BadInput(
            f"The cells of {quote(column.name)} are in {quote(written)}, but its unit in the dictionary is "
            f"{quote(column.unit)}. Values are not converted, so give the unit that the file uses.",
            f"dictionary.variables.{column.name}.unit",
        )
    column.unit = column.unit or written
    return True


def _number_in(text: str, unit: str | None) -> float:
    return parse_number(split_inequality(text, unit)[1]).with_decimal(".")
