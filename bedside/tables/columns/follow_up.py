"""A time to an event: the time column, the censored status and the horizons."""

from collections.abc import Sequence

import numpy as np

from bedside.cells import Levels, level_key
from bedside.dictionary import VariableEntry
from bedside.errors import BadInput
from bedside.messages import counted, listing, quote
from bedside.tables.columns.column import Column
from bedside.tables.columns.kinds import read_column
from bedside.tables.decimals import Decimals
from bedside.tables.lexicon import Cells
from bedside.wording import number_text

_CENSORED = frozenset(["0", "no", "alive", "censored"])


def read_times(name: str, cells: Cells, rows: int, entry: VariableEntry, decimals: Decimals) -> Column:
    column = Column(name, entry.model_copy(update={"kind": "number"}), np.empty(rows))
    read_column(column, cells, decimals)
    if (negative := column.values < 0).any():
        example = number_text(float(column.values[negative][0]))
        message = (
            f"The time {quote(name)} is negative in {counted(int(negative.sum()), 'row')}, such as {example}."
        )
        raise BadInput(message, "time")
    return column


def choose_censored(name: str, statuses: Sequence[str], asked: str | None) -> str:
    if asked:
        position = Levels(statuses).find(asked)
        if position is None:
            message = f"The censored class {quote(asked)} is not a class of {quote(name)}."
            raise BadInput(f"{message} Use one of {listing(statuses)}.", "censored")
        return statuses[position]
    found = [status for status in statuses if level_key(status) in _CENSORED]
    if len(found) != 1:
        message = f'Say which class of {quote(name)} is censored, meaning "no event when last seen":'
        raise BadInput(f"{message} one of {listing(statuses)}.", "censored")
    return found[0]
