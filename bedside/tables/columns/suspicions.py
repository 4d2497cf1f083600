"""Signs within one column that it does not mean what it seems to. Each follows the column's name."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bedside.data import FindingKind, Floats, closest_name, counted, number_text, quote, unit_key
from bedside.tables.columns.column import Column
from bedside.tables.columns.identifiers import may_number_rows

_LOW_MARKS = frozenset([0, -1, -9, -99, -999, -9999])
_HIGH_MARKS = frozenset([9, 99, 999, 9999, 99999, 99.9, 999.9, 88, 888, 8888])
_MAX_CODES = 8
_CODE_WORDS = frozenset(["id", "code", "type", "site", "centre", "center", "ward", "hospital"])
# A mark for "not measured" stands this many ordinary steps apart from the real values.
_APART = 4
_AGE_NAME = re.compile(r"(.* )?age( .*)?")
_OLDEST = 122


def odd_numbers(
    column: Column, ordered: Floats, distinct: Floats, is_omic: bool
) -> Iterator[tuple[FindingKind, str]]:
    if len(distinct) < 3:
        return
    edge_is_noted = False
    for inward, marks in ((distinct, _LOW_MARKS), (distinct[::-1], _HIGH_MARKS)):
        if (edge := inward.item(0)) in marks:
            count = int(ordered.searchsorted(edge, "right") - ordered.searchsorted(edge))
            if _stands_apart(inward, count):
                edge_is_noted |= marks is _HIGH_MARKS
                remedy = 'If that means "not measured", list it under "missing" in the dictionary.'
                yield (
                    "spike",
                    f"is {number_text(edge)} in {counted(count, 'row')}, apart from the rest. {remedy}",
                )
    if not is_omic and not edge_is_noted and (start := _far_cluster(column, ordered, distinct)):
        rows = counted(len(ordered) - int(ordered.searchsorted(start)), "row")
        yield (
            "implausible",
            f"is {number_text(start)} or more in {rows}, far above the rest. If that is a code, a slip or "
            'another unit, correct it, or give the column a "max" in the dictionary.',
        )
    if column.entry.kind is None and not is_omic and may_number_rows(column, distinct):
        yield (
            "row_number",
            'could be a row number or an id. If so, give it the kind "ignored" in the dictionary.',
        )
    if column.entry.kind is None and _are_codes(column, distinct, len(ordered)):
        remedy = 'If they are codes with no order, give it the kind "category" in the dictionary.'
        yield "codes", f"holds {len(distinct)} different whole numbers, and was read as a number. {remedy}"


def _stands_apart(inward: Floats, count: int) -> bool:
    steps = np.abs(np.diff(inward[:12]))
    if count > 2 and steps[0] >= _APART * np.median(steps[1:]):
        return True
    return bool(inward[0] != 0 and steps[0] > 2 * abs(inward[-1] - inward[1]))


def _far_cluster(column: Column, ordered: Floats, distinct: Floats) -> float | None:
    """Where some values begin that cannot belong with the rest, as when ages over 89 are hidden as 300."""
    steps = np.diff(distinct)
    last = int(steps.argmax())
    gap = float(steps[last])
    start = float(distinct[last + 1])
    if _AGE_NAME.fullmatch(column.words) and unit_key(column.unit or "a") == unit_key("a"):
        older = distinct[distinct > _OLDEST]
        # Ages in months or days run on past the oldest age without a break.
        if 0 < len(older) < len(distinct) and older[0] > 1.25 * distinct[-len(older) - 1] > 40:
            return float(older[0])
    # A long tail spreads out as it goes, but a code or a second unit stays close together.
    is_apart = last >= 5 and gap > distinct[last] - distinct[0] and gap > 4 * (distinct[-1] - start)
    return start if is_apart and len(ordered) - ordered.searchsorted(start) >= 3 else None


def _are_codes(column: Column, distinct: Floats, known: int) -> bool:
    if known < 3 * len(distinct) or not (distinct == np.floor(distinct)).all():
        return False
    return len(distinct) <= _MAX_CODES or column.words.rpartition(" ")[2] in _CODE_WORDS


def similar_levels(levels: Sequence[str], counts: Sequence[int]) -> Iterator[str]:
    """A level that hardly occurs, and is spelt nearly like a common one, is probably a slip."""
    common = [level for level, count in zip(levels, counts, strict=True) if count >= 10]
    for level, count in zip(levels, counts, strict=True):
        if count <= 2 and level.replace(" ", "").isalpha() and (meant := closest_name(level, common, 0.75)):
            yield f"is {quote(level)} in {counted(count, 'row')}. Is that a slip for {quote(meant)}?"
