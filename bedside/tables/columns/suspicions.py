"""Signs within one column that it does not mean what it seems to. Each follows the column's name."""

from collections.abc import Iterator, Sequence

import numpy as np

from bedside.arrays import Floats
from bedside.messages import counted, nearest, quote
from bedside.tables.columns.column import Column
from bedside.tables.columns.identifiers import words_of
from bedside.tables.report import FindingKind
from bedside.wording import number_text

_LOW_MARKS = frozenset([0, -1, -9, -99, -999, -9999])
_HIGH_MARKS = frozenset([9, 99, 999, 9999, 99999, 99.9, 999.9, 88, 888, 8888])
_MOST_CODES = 8
_CODE_WORDS = frozenset(["id", "code", "type", "site", "centre", "center", "ward", "hospital"])
# A mark for "not measured" stands this many ordinary steps apart from the real values.
_APART = 4


def odd_numbers(column: Column, ordered: Floats, distinct: Floats) -> Iterator[tuple[FindingKind, str]]:
    if len(distinct) < 3:
        return
    for inward, marks in ((distinct, _LOW_MARKS), (distinct[::-1], _HIGH_MARKS)):
        if (edge := inward.item(0)) in marks:
            count = int(ordered.searchsorted(edge, "right") - ordered.searchsorted(edge))
            if _stands_apart(inward, count):
                remedy = 'If that means "not measured", list it under "missing" in the dictionary.'
                yield (
                    "spike",
                    f"is {number_text(edge)} in {counted(count, 'row')}, apart from the rest. {remedy}",
                )
    if column.entry.kind is None and _are_codes(column.name, distinct, len(ordered)):
        remedy = 'If they are codes with no order, give it the kind "category" in the dictionary.'
        yield "codes", f"holds {len(distinct)} different whole numbers, and was read as a number. {remedy}"


def _stands_apart(inward: Floats, count: int) -> bool:
    steps = np.abs(np.diff(inward[:12]))
    if count > 2 and steps[0] >= _APART * np.median(steps[1:]):
        return True
    return bool(inward[0] != 0 and steps[0] > 2 * abs(inward[-1] - inward[1]))


def _are_codes(name: str, distinct: Floats, known: int) -> bool:
    if known < 3 * len(distinct) or not (distinct == np.floor(distinct)).all():
        return False
    return len(distinct) <= _MOST_CODES or words_of(name).rpartition(" ")[2] in _CODE_WORDS


def similar_levels(levels: Sequence[str], counts: Sequence[int]) -> Iterator[str]:
    """A level that hardly occurs, and is spelt nearly like a common one, is probably a slip."""
    common = [level for level, count in zip(levels, counts, strict=True) if count >= 10]
    for level, count in zip(levels, counts, strict=True):
        if count <= 2 and level.replace(" ", "").isalpha() and (meant := nearest(level, common, 0.75)):
            yield f"is {quote(level)} in {counted(count, 'row')}. Is that a slip for {quote(meant)}?"
