"""Variables whose definition may not give what their column holds, so that a card would mislead."""

import re
from collections.abc import Hashable, Sequence
from typing import get_args

from pydantic import JsonValue

from bedside.data import Choice, Question, Take, mentions, normalise_code, plain_words, quote, window_text
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.suggest.verdicts import kind_in_use, stating
from bedside.tables.values.column import Column

_CHOICE_LABELS: dict[Take, str] = {
    "min": "the lowest",
    "max": "the highest",
    "sum": "the total",
    "mean": "the mean",
    "first": "the first",
    "change": "the change",
    "count": "the number",
}
# A unit's minutes are no minimum.
_MINUTES = re.compile(r"(/|\bper[ _]|ml[ _])\s*min(?![a-z])|\(min\)", re.IGNORECASE)
_WINDOW = re.compile(r"(?<!\d)([1-9]\d{0,2}) ?(?:(h)(?:rs?|ours?)?|(d)(?:ays?)?)(?![a-z])")


def definition_questions(columns: Sequence[Column], reading: CohortReading) -> dict[str, Question]:
    """A question for each variable that shares its definition, or whose name belies the latest result."""
    questions = {}
    firsts: dict[Hashable, Column] = {}
    for column in (each for each in columns if each.entry.is_from_events):
        entry = column.entry
        twin = firsts.setdefault(_definition(column), column)
        named = _takes_named(column) if entry.take in (None, "last") else []
        if named and (entry.take is None or entry.unsure):
            doubt = "is named like a summary of several results, but its definition takes the latest one."
            questions[column.name] = _question(column, doubt, named, reading)
        elif twin is not column and not (entry.take and entry.kind and not entry.unsure):
            doubt = f"has the same definition as {quote(twin.name)}, so a record gives both one value."
            questions[column.name] = _question(column, doubt, ["min", "max"], reading)
    return questions


def _definition(column: Column) -> Hashable:
    entry = column.entry
    binding = entry.fhir
    source = frozenset(entry.codes)
    options = None
    if binding:
        source = frozenset(map(normalise_code, binding.codes)) or source
        options = binding.source, binding.max_age_days, tuple(sorted(binding.values.items()))
    # Limits choose among the events of a count, as in "fevers in the past day".
    limits = None if entry.limits_bind_result else (entry.min, entry.max)
    return source, options, entry.take or "last", entry.within, entry.unit, limits


def _takes_named(column: Column) -> list[Take]:
    names = filter(None, (column.name, column.entry.label))
    spellings = [plain_words(_MINUTES.sub(" ", name)) for name in names]
    return [
        take
        for take in get_args(Take)
        if take in _CHOICE_LABELS
        and any(mentions(f"take {take}", each) and not mentions("one result", each) for each in spellings)
    ]


def _question(column: Column, doubt: str, takes: Sequence[Take], reading: CohortReading) -> Question:
    entry = column.entry
    as_it_is: dict[str, JsonValue] = {"take": entry.take or "last", "kind": entry.kind or kind_in_use(column)}
    choices = [Choice(label="Its definition is right", states=stating(column.name, as_it_is, reading))]
    named = next(filter(None, map(_WINDOW.search, column.words)), None)
    windows = [entry.within or f"{named[1]}{named[2] or named[3]}"] if named else ["24h", "stay"]
    for take in takes if column.form == "number" and entry.take in (None, "last") else ():
        for within in [entry.within] if entry.within else windows:
            label = f"It is {_CHOICE_LABELS[take]} {window_text(within)}"
            states = stating(column.name, {"take": take, "within": within}, reading)
            choices.append(Choice(label=label, states=states))
    if entry.fhir and not entry.codes:
        states = stating(column.name, {"fhir": None}, reading)
        choices.append(Choice(label="Do not read it from an EHR's record", states=states))
    message = (
        f'{quote(column.name)} {doubt} Give it the "take" and "within" that its past values had. '
        f'If it is right as it is, state "take": "{as_it_is["take"]}" and its "kind".'
    )
    if entry.unsure:
        message += ' Then remove its mark "unsure".'
    return Question(kind="definition", variable=column.name, message=message, choices=choices)
