"""Deciding whether a column holds numbers or words."""

import re
from collections import Counter
from math import isnan

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.cells import EXACT_DIGITS, level_key, readings, split_number, tidy
from bedside.tables.columns.categories import from_words
from bedside.tables.columns.column import Column
from bedside.tables.columns.identifiers import RECORD_ID, is_marked_number
from bedside.tables.columns.numbers import from_numbers, numbers_of
from bedside.tables.decimals import Decimals
from bedside.tables.lexicon import Cells, Lexicon, Text, floats

_EXAMPLES = 200
# Up to this many numbers among words may be grades, as in 1, 2, 3, 4, "Unknown".
_MOST_GRADES = 5
_WITH_UNIT = re.compile(r"[<>≤≥=\s]*[-+]?[\d.,]+\s?(%|°?[^\W\d_][\w/]{0,9})")


def read_column(column: Column, cells: Cells, decimals: Decimals, is_omic: bool = False) -> None:
    """Fill in `column`, whose values have been given room."""
    entry = column.entry
    if entry.kind == "ignored":
        column.entry = entry.model_copy(update={"kind": None, "decimal": entry.decimal or "."})
    column.unit = column.entry.unit
    if not isinstance(cells, Text):
        column.values[:] = floats(cells)
        from_numbers(column, is_omic)
    else:
        lexicon, (entries, places, counts) = cells.lexicon, cells.tally()
        known = ~lexicon.is_missing[entries]
        column.marks += filter(None, map(tidy, lexicon.spellings(entries[~known])))
        if _is_numeric(column, lexicon, entries[known], counts[known]):
            column.values[:] = numbers_of(column, lexicon, entries, counts, decimals)[places]
            from_numbers(column, is_omic)
        else:
            column.values[:] = from_words(column, lexicon, entries, counts, known)[places]
    column.entry, column.is_id = entry, column.reason == RECORD_ID
    if entry.kind == "ignored":
        column.ignore("The dictionary says so.")
        column.constant = ""


def _is_numeric(column: Column, lexicon: Lexicon, entries: Ints, counts: Ints) -> bool:
    if column.entry.kind is not None:
        return column.entry.kind == "number"
    is_number = lexicon.is_number[entries]
    if is_number.all():
        # Numbers too long for a float to tell apart are codes.
        return not (np.abs(lexicon.point[entries]) >= 10**EXACT_DIGITS).all()
    words = entries[~is_number]
    examples = lexicon.spellings(words[:_EXAMPLES])
    # "72 kg", in a column of many such, is a number.
    if len(words) > 10 and (unit := _shared_unit(examples, lexicon.numbers(entries[is_number], "."))):
        column.unit = column.unit or unit
        return True
    marks = set(map(level_key, column.entry.missing))
    if marks and len(words) <= _EXAMPLES and all(level_key(text) in marks for text in examples):
        return True
    numbers = len(np.unique(lexicon.numbers(entries[is_number], ".")))
    few_words = counts[~is_number].sum() <= max(1, 0.05 * counts.sum())
    only_bounds = all(split_number(text, None)[0] for text in examples)
    # Taking many cells such as "6.1 H" as missing would hide the very patients who matter.
    marked = sum(is_marked_number(text) and isnan(_number_in(text, column.unit)) for text in examples)
    only_strays = numbers > 2 * len(words) and marked <= _MOST_GRADES
    return bool((numbers > 2 and few_words) or (numbers > _MOST_GRADES and (only_bounds or only_strays)))


def _shared_unit(examples: list[str], bare: Floats) -> str | None:
    units = Counter(match[1] for text in examples if (match := _WITH_UNIT.fullmatch(text.strip())))
    if not units or units.most_common(1)[0][1] <= 0.9 * len(examples):
        return None
    unit = units.most_common(1)[0][0]
    # People write a unit where it is not the usual one, so bare numbers of another size do not share it.
    values = [value for text in examples if not isnan(value := _number_in(text, unit))]
    return unit if values and (len(bare) < 3 or min(values) <= np.median(bare) <= max(values)) else None


def _number_in(text: str, unit: str | None) -> float:
    return readings(split_number(text, unit)[1]).under(".")
