"""Reading a column of words or codes as levels."""

from collections import Counter
from collections.abc import Callable, Mapping
from math import inf, isnan

import numpy as np

from bedside.data import (
    BOOLEAN_WORDS,
    Flags,
    Floats,
    Ints,
    clean_text,
    fold_case,
    level_key,
    level_number,
    listing,
    missing_marks_among,
    quote,
)
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.columns.column import Column
from bedside.tables.columns.dates import DATE, are_written_dates, written_days
from bedside.tables.columns.identifiers import RECORD_ID, are_tokens, names_someone, why_not_a_category
from bedside.tables.columns.suspicions import similar_levels
from bedside.tables.lexicon import Lexicon

_EXAMPLES = 200
# Spellings of one level differ in case and spaces, so there may be several times more of them than levels.
_MAX_SPELLINGS = 8 * limits.MAX_LEVELS


def from_words(column: Column, lexicon: Lexicon, entries: Ints, counts: Ints, known: Flags) -> Floats:
    """The position of each entry among the levels."""
    positions = np.where(known, np.arange(len(entries)), np.nan)
    places = np.flatnonzero(known)
    levels: list[str] = []
    if len(places) <= _MAX_SPELLINGS + len(column.entry.levels):
        texts = [clean_text(text) for text in lexicon.spellings(entries[places])]
        levels, positions[places] = _levels(column, texts, counts[places].tolist())
        places = np.flatnonzero(~np.isnan(positions))
    distinct = len(levels) or len(places)
    rows = int(counts[places].sum())
    column.missing = int(counts.sum()) - rows
    spelt = list(column.findings)
    if column.ignore_if_constant(distinct, levels[0] if distinct == 1 else ""):
        column.findings += spelt
        return positions
    if column.entry.kind is None and not column.entry.levels:
        examples = lexicon.spellings(entries[places[:: 1 + len(places) // _EXAMPLES]])
        if are_written_dates(examples):
            column.ignore(DATE)
            days = written_days(lexicon.texts.gather(entries), examples)
            column.holds_days = days is not None
            return positions if days is None else days
        if why := why_not_a_category(column, examples, distinct, rows):
            column.ignore(why)
            column.is_id = names_someone(column) and (why == RECORD_ID or are_tokens(examples))
            return positions
    column.set_levels(levels, distinct)
    sizes = np.bincount(positions[places].astype(np.int64), counts[places])
    column.distribution = sizes.astype(np.int64).tolist()
    if not column.exact:
        for predicate in similar_levels(column.levels, column.distribution):
            column.note("similar_levels", predicate)
    return positions


def _levels(column: Column, texts: list[str], counts: list[int]) -> tuple[list[str], list[float]]:
    """The levels in order, and the position of each text among them."""
    key_of = clean_text if column.exact else level_key
    keys = [key_of(text) for text in texts]
    marks = set(map(key_of, column.entry.missing))
    renamed = _renamed(column, key_of)
    names = {key_of(name): name for name in renamed.values()}
    loose = [level_key(text) for text in texts] if column.exact else keys
    gaps = missing_marks_among({same for key, same in zip(keys, loose, strict=True) if key not in marks})
    marks |= {key for key, same in zip(keys, loose, strict=True) if same in gaps and key not in renamed}
    column.gaps = sorted(gaps - renamed.keys())
    if not renamed and not column.exact:
        keys = _one_yes_and_one_no(keys, marks)
    spellings: dict[str, Counter[str]] = {}
    # A named level takes the place of its first code, so that 1 = mild stays before 2 = moderate.
    ranks: dict[str, tuple[float, str]] = {}
    for place, (text, key, count) in enumerate(zip(texts, keys, counts, strict=True)):
        if key in marks:
            column.marks.append(text)
            keys[place] = ""
            continue
        level = keys[place] = key_of(renamed[key]) if key in renamed else key
        number = level_number(key)
        rank = inf if isnan(number) else number, level
        ranks[level] = min(rank, ranks.get(level, rank))
        spellings.setdefault(level, Counter())[text] += count
    order = {key: position for position, key in enumerate(sorted(ranks, key=ranks.__getitem__))}
    shown = {key: names.get(key) or (key if column.exact else _shown(key, spellings[key])) for key in order}
    column.aliases = {
        clean_text(code): shown[key]
        for code, name in column.entry.levels.items()
        if (key := key_of(name)) in shown and key_of(code) != key and key_of(code) not in marks
    }
    if merged := [used for key, used in spellings.items() if len(used) > 1 and key not in names]:
        column.note(
            "spellings",
            f"has spellings that were read as one level, such as {listing(sorted(merged[0]), 5)}.",
        )
    return list(shown.values()), [order.get(key, np.nan) for key in keys]


def _renamed(column: Column, key_of: Callable[[str], str]) -> Mapping[str, str]:
    """The new names, by key. A patient may use either spelling, so each must have one meaning."""
    given = [(code, clean_text(name)) for code, name in column.entry.levels.items()]
    renamed = {key_of(code): name for code, name in given}
    for code, name in given:
        for text in (code, name):
            if key_of(renamed.get(key_of(text), name)) != key_of(name):
                raise BadInput(
                    f"In the levels of {quote(column.name)}, {quote(text)} would mean both {quote(name)} and "
                    f"{quote(renamed[key_of(text)])}. Choose names that are not other levels' codes.",
                    f"dictionary.variables.{column.name}.levels",
                )
    return renamed


def _one_yes_and_one_no(keys: list[str], marks: set[str]) -> list[str]:
    """Where a column says only yes or no, `Y` and `Yes` are one level, as they are for a patient."""
    if not set(keys) - marks <= BOOLEAN_WORDS.keys():
        return keys
    return [key if key in marks else "yes" if BOOLEAN_WORDS[key] else "no" for key in keys]


def _shown(key: str, spellings: Counter[str]) -> str:
    """A level's name: the number, or else its commonest spelling."""
    if not isnan(level_number(key)):
        return key
    return min(spellings, key=lambda text: (-spellings[text], text.isupper(), fold_case(text) != key, text))
