"""Finding the standard columns under their own names or the dictionary's."""

from collections.abc import Mapping, Sequence

from bedside.data import NameLookup, StandardColumn, quote, suggestion
from bedside.errors import BadInput

# Of the events.
NEEDED_COLUMNS: tuple[StandardColumn, ...] = ("subject_id", "time", "code")
OPTIONAL_COLUMNS: tuple[StandardColumn, ...] = ("numeric_value", "text_value", "unit", "known_at")


def find_columns(
    names: Sequence[str],
    renamed: Mapping[StandardColumn, str],
    needed: Sequence[StandardColumn],
    optional: Sequence[StandardColumn],
) -> dict[StandardColumn, int]:
    """The place of each standard column that a file has. Files may differ, so its own name serves too."""
    lookup = NameLookup(names)
    places = {}
    for column in (*needed, *optional):
        place = lookup.find(renamed.get(column, column))
        place = lookup.find(column) if place is None else place
        if place is not None:
            places[column] = place
    if lacking := [column for column in needed if column not in places]:
        raise no_such_column(lacking[0], renamed, names, lacking[1:])
    return places


def no_such_column(
    column: StandardColumn,
    renamed: Mapping[StandardColumn, str],
    names: Sequence[str],
    others: Sequence[str] = (),
) -> BadInput:
    name = renamed.get(column, column)
    pairs = ", ".join(f'"{each}": NAME' for each in (column, *others))
    what = "it, and the others that are missing" if others else "it"
    remedy = f'The dictionary can name {what}: "columns": {{{pairs}}}.'
    return BadInput(
        f"There is no column {quote(name)}. {suggestion(name, names)} {remedy}",
        f"dictionary.columns.{column}",
    )
