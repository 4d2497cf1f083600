"""Reading a column of words or codes as levels."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from math import inf, isnan

import numpy as np

from bedside.data import (
    BOOLEAN_WORDS,
    Flags,
    Ints,
    clean_text,
    find_by_prefix,
    fold_case,
    level_key,
    level_number,
    listing,
    missing_marks_among,
    quote,
)
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.lexicon import Text
from bedside.tables.values.column import Column, Draft
from bedside.tables.values.dates import are_written_dates, written_days
from bedside.tables.values.oddities import similar_levels

_EXAMPLES = 200
# Spellings of one level differ in case and spaces, so there may be several times more of them than levels.
_MAX_SPELLINGS = 8 * limits.MAX_LEVELS


def from_words(draft: Draft, cells: Text, entries: Ints, places: Ints, counts: Ints, known: Flags) -> Column:
    """The column of these words: a category, dates or text. `entries` to `counts` are `cells.tally()`."""
    lexicon = cells.lexicon
    entry = draft.entry
    positions = np.where(known, np.arange(len(entries)), np.nan)
    used = np.flatnonzero(known)
    levels: list[str] = []
    aliases: dict[str, str] = {}
    if entry.levels or len(used) <= _MAX_SPELLINGS:
        texts = [clean_text(text) for text in lexicon.spellings(entries[used])]
        levels, aliases, positions[used] = _levels(draft, texts, counts[used].tolist())
        used = np.flatnonzero(~np.isnan(positions))
    distinct = len(levels) or len(used)
    missing = len(places) - int(counts[used].sum())
    examples = lexicon.spellings(entries[used[:: 1 + len(used) // _EXAMPLES]])
    column = partial(
        Column,
        draft.name,
        entry,
        draft.values,
        missing=missing,
        distinct=distinct,
        marks=tuple(draft.marks),
        gaps=tuple(draft.gaps),
        unit=draft.unit,
        exact=draft.exact,
        examples=tuple(examples),
    )
    if entry.kind is None and not entry.levels and are_written_dates(examples):
        days = written_days(lexicon.texts.gather(entries), examples)
        (positions if days is None else days).take(places, out=draft.values, mode="clip")
        return column("date", holds_days=days is not None)
    positions.take(places, out=draft.values, mode="clip")
    if distinct > limits.MAX_LEVELS:
        return column("text", cells=cells)
    sizes = np.bincount(positions[used].astype(np.int64), counts[used]).astype(np.int64).tolist()
    if not draft.exact:
        for predicate in similar_levels(levels, sizes):
            draft.note("similar_levels", predicate)
    return column(
        "constant" if not distinct or (distinct == 1 and not missing) else "category",
        levels=tuple(levels),
        aliases=aliases,
        distribution=sizes,
        findings=tuple(draft.findings),
    )


def _levels(
    draft: Draft, texts: list[str], counts: list[int]
) -> tuple[list[str], dict[str, str], list[float]]:
    """The levels in order, the other spellings of some, and the position of each text among the levels."""
    key_of = clean_text if draft.exact else level_key
    keys = [key_of(text) for text in texts]
    marks = set(map(key_of, draft.entry.missing))
    renamed = _renamed(draft, key_of)
    prefixes = {code[:-1]: name for code, name in renamed.items() if code.endswith("*")}
    names = {key_of(name): name for name in renamed.values()}
    loose = [level_key(text) for text in texts] if draft.exact else keys
    gaps = missing_marks_among({same for key, same in zip(keys, loose, strict=True) if key not in marks})
    marks |= {key for key, same in zip(keys, loose, strict=True) if same in gaps and key not in renamed}
    draft.gaps = sorted(gaps - renamed.keys())
    if not renamed and not draft.exact:
        keys = _one_yes_and_one_no(keys, marks)
    spellings: dict[str, Counter[str]] = {}
    # A named level takes the place of its first code, so that 1 = mild stays before 2 = moderate.
    ranks: dict[str, tuple[float, str]] = {}
    for place, (text, key, count) in enumerate(zip(texts, keys, counts, strict=True)):
        if key in marks:
            draft.marks.append(text)
            keys[place] = ""
            continue
        name = renamed.get(key) or (None if key in names else find_by_prefix(prefixes, key))
        level = keys[place] = key_of(name) if name else key
        number = level_number(key)
        rank = inf if isnan(number) else number, level
        ranks[level] = min(rank, ranks.get(level, rank))
        spellings.setdefault(level, Counter())[text] += count
    order = {key: position for position, key in enumerate(sorted(ranks, key=ranks.__getitem__))}
    shown = {key: names.get(key) or (key if draft.exact else _shown(key, spellings[key])) for key in order}
    aliases = {
        clean_text(code): shown[key]
        for code, name in draft.entry.levels.items()
        if (key := key_of(name)) in shown and key_of(code) != key and key_of(code) not in marks
    }
    if merged := [used for key, used in spellings.items() if len(used) > 1 and key not in names]:
        draft.note(
            "spellings",
            f"has spellings that were read as one level, such as {listing(sorted(merged[0]), 5)}.",
        )
    return list(shown.values()), aliases, [order.get(key, np.nan) for key in keys]


def _renamed(draft: Draft, key_of: Callable[[str], str]) -> Mapping[str, str]:
    """The new names, by key. A patient may use either spelling, so each must have one meaning."""
    given = [(code, clean_text(name)) for code, name in draft.entry.levels.items()]
    renamed = {key_of(code): name for code, name in given}
    for code, name in given:
        for text in (code, name):
            if key_of(renamed.get(key_of(text), name)) != key_of(name):
                raise BadInput(
                    f"In the levels of {quote(draft.name)}, {quote(text)} would mean both {quote(name)} and "
                    f"{quote(renamed[key_of(text)])}. Choose names that are not other levels' codes.",
                    f"dictionary.variables.{draft.name}.levels",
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
