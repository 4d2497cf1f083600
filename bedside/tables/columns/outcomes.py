"""The outcome column: its classes, and which of them is the event."""

from collections.abc import Mapping

import numpy as np

from bedside.cells import Levels, level_key
from bedside.dictionary import VariableEntry
from bedside.errors import BadInput, TooLarge
from bedside.messages import listing, quote
from bedside.schema import EventBasis
from bedside.tables import limits
from bedside.tables.columns.column import Column
from bedside.tables.columns.kinds import read_column
from bedside.tables.decimals import Decimals
from bedside.tables.lexicon import Cells

_POSITIVE = frozenset(
    ["1", "yes", "y", "true", "died", "dead", "death", "deceased", "expired", "positive", "pos", "present"]
) | {"ja", "oui", "si", "sí", "sì", "sim"}


def read_outcome(name: str, cells: Cells, rows: int, entry: VariableEntry, decimals: Decimals) -> Column:
    column = Column(name, VariableEntry(kind="category", missing=entry.missing), np.empty(rows))
    too_many = BadInput(
        f"The outcome {quote(name)} has more than {limits.MAX_CLASSES} different values. Choose a column "
        "of classes, such as yes and no, or group its values first.",
        "outcome",
    )
    try:
        read_column(column, cells, decimals)
    except TooLarge:
        raise too_many from None
    if len(column.levels) > limits.MAX_CLASSES:
        raise too_many
    if column.missing == rows:
        raise BadInput(f"The outcome {quote(name)} is blank in every row.", "outcome")
    if len(column.levels) < 2:
        raise BadInput(
            f"The outcome {quote(name)} has only one class. A cohort needs patients of at least two, "
            "and a blank outcome counts as unknown.",
            "outcome",
        )
    return column


def choose_event(outcome: Column, counts: Mapping[str, int], asked: str | None) -> tuple[str, EventBasis]:
    """`counts` has the classes that could be the event."""
    classes = list(counts)
    if asked:
        position = Levels(classes).find(asked)
        if position is None:
            message = f"The event {quote(asked)} is not a class of {quote(outcome.name)}."
            raise BadInput(f"{message} Use one of {listing(classes, limits.MAX_CLASSES)}.", "event")
        return classes[position], "stated"
    positive = [name for name in classes if level_key(name) in _POSITIVE or len(classes) == 1]
    event = min(positive or classes, key=counts.__getitem__)
    if len(positive) != 1 or event == "1":
        why = "reads as positive" if positive else "is the rarest class"
        outcome.note(
            "event", f"= {quote(event)} is taken as the event, because it {why}. Check what it means."
        )
    return event, "harmful" if len(positive) == 1 else "rarer"
