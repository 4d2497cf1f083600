"""Reading a column of words as levels."""

from collections import Counter
from math import inf, isnan

import numpy as np

from bedside.arrays import Flags, Floats, Ints
from bedside.cells import TRUTHS, fold, level_key, level_number, tidy
from bedside.messages import listing
from bedside.tables import limits
from bedside.tables.columns.column import Column
from bedside.tables.columns.identifiers import why_not_a_category
from bedside.tables.columns.suspicions import similar_levels
from bedside.tables.lexicon import Lexicon

_EXAMPLES = 200
# Spellings of one level differ in case and spaces, so there may be several times more of them than levels.
_MOST_SPELLINGS = 8 * limits.MAX_LEVELS


def from_words(column: Column, lexicon: Lexicon, entries: Ints, counts: Ints, known: Flags) -> Floats:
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
        keys = _one_yes_and_one_no(keys, marks)
        for text, key, count in zip(texts, keys, counts[places].tolist(), strict=True):
            if key in marks:
                column.missing += count
                column.marks.append(tidy(text))
            else:
                spellings.setdefault(key, Counter())[tidy(text)] += count
        order = {key: position for position, key in enumerate(sorted(spellings, key=_numbers_first))}
        positions[places] = [order.get(key, np.nan) for key in keys]
        spellings, distinct = {key: spellings[key] for key in order}, len(order)
    levels = [_shown(key, used) for key, used in spellings.items()]
    if (
        not column.ignore_if_constant(distinct, levels[0] if distinct == 1 else "")
        and column.entry.kind != "ignored"
    ):
        examples = lexicon.spellings(entries[places[:: 1 + len(places) // _EXAMPLES]])
        why = why_not_a_category(column.name, examples, distinct, int(counts.sum()) - column.missing)
        if column.entry.kind is None and (why or distinct > limits.MAX_LEVELS):
            column.ignore(why or f"It has more than {limits.MAX_LEVELS} levels.")
        else:
            column.set_levels(levels, distinct)
            for predicate in similar_levels(column.levels, [used.total() for used in spellings.values()]):
                column.note("similar_levels", predicate)
    merged = [used for used in spellings.values() if len(used) > 1]
    if merged and (column.levels or distinct == 1) and column.entry.kind != "ignored":
        examples = sorted(merged[0])
        column.note(
            "spellings", f"has spellings that were read as one level, such as {listing(examples, 5)}."
        )
    return positions


def _one_yes_and_one_no(keys: list[str], marks: set[str]) -> list[str]:
    """Where a column says only yes or no, `Y` and `Yes` are one level, as they are for a patient."""
    if not set(keys) - marks <= TRUTHS.keys():
        return keys
    return [key if key in marks else "yes" if TRUTHS[key] else "no" for key in keys]


def _numbers_first(key: str) -> tuple[float, str]:
    number = level_number(key)
    return inf if isnan(number) else number, key


def _shown(key: str, spellings: Counter[str]) -> str:
    """A level's name: the number, or else its commonest spelling."""
    if not isnan(level_number(key)):
        return key
    return min(spellings, key=lambda text: (-spellings[text], text.isupper(), fold(text) != key, text))
