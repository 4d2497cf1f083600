"""Values that do not belong with the rest of their column. Each sentence follows the column's name."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np

from bedside.data import FindingKind, Floats, counted, number_text, plain_words, quote, reads_as, unit_key
from bedside.tables.values.column import Draft

_LOW_MARKS = frozenset([0, -1, -9, -99, -999, -9999])
_HIGH_MARKS = frozenset([9, 99, 999, 9999, 99999, 99.9, 999.9, 88, 888, 8888])
# A mark for "not measured" stands this many ordinary steps apart from the real values.
_APART = 4
_MAX_AGE = 122
# A slip is at least this many times the median, or as small, and this many interquartile ratios from it.
_MIN_SLIP_RATIO = 3
_MIN_SLIP_SPREADS = 8


def odd_numbers(
    draft: Draft, ordered: Floats, distinct: Floats, is_omic: bool
) -> Iterator[tuple[FindingKind, str]]:
    """Findings on values that may be codes for "not measured", slips, or in another unit."""
    if len(distinct) < 3:
        return
    spikes = set()
    for inward, marks in ((distinct, _LOW_MARKS), (distinct[::-1], _HIGH_MARKS)):
        if (edge := inward.item(0)) in marks:
            count = int(ordered.searchsorted(edge, "right") - ordered.searchsorted(edge))
            if _stands_apart(inward, count):
                spikes.add(edge)
                rows = counted(count, "row")
                remedy = 'If that means "not measured", list it under "missing" in the dictionary.'
                yield "spike", f"is {number_text(edge)} in {rows}, apart from the rest. {remedy}"
    if is_omic:
        return
    remedy = "If that is a code, a slip or another unit, correct it, or give the column a"
    end, start = _far_by_ratio(ordered, distinct)
    start = _far_cluster(draft, ordered, distinct) or start
    if start and distinct.item(-1) not in spikes:
        rows = counted(len(ordered) - int(ordered.searchsorted(start)), "row")
        where = f"is {number_text(start)} or more in {rows}, far above the rest."
        yield "implausible", f'{where} {remedy} "max" in the dictionary.'
    if end:
        rows = counted(int(ordered.searchsorted(end, "right")), "row")
        where = f"is {number_text(end)} or less in {rows}, far below the rest."
        yield "implausible", f'{where} {remedy} "min" in the dictionary.'


def _stands_apart(inward: Floats, count: int) -> bool:
    steps = np.abs(np.diff(inward[:12]))
    if count > 2 and steps[0] >= _APART * np.median(steps[1:]):
        return True
    # The one negative value of a score that runs from 0 or 1.
    if inward[0] < 0 <= inward[1] and inward[-1] >= 3 and not (inward[:12] % 1).any():
        return True
    return bool(inward[0] != 0 and steps[0] > 2 * abs(inward[-1] - inward[1]))


def _far_by_ratio(ordered: Floats, distinct: Floats) -> tuple[float | None, float | None]:
    """The nearest value far below the rest, and the nearest far above, each beyond a twofold gap."""
    lower, median, upper = (ordered.item(len(ordered) * quarter // 4) for quarter in (1, 2, 3))
    if lower <= 0 or lower == upper or len(distinct) < 10:
        return None, None
    ratio = max(_MIN_SLIP_RATIO, min(upper / lower, 10) ** _MIN_SLIP_SPREADS)
    below = distinct[distinct.searchsorted(0, "right") : distinct.searchsorted(median / ratio) + 1]
    above = distinct[distinct.searchsorted(median * ratio) - 1 :]
    ends = below[:-1][below[1:] >= 2 * below[:-1]]
    starts = above[1:][above[1:] >= 2 * above[:-1]]
    # Ages and times do run down to nearly nothing, but by steps.
    is_apart = len(ends) and below[-1] > lower / 3
    return (ends.item(-1) if is_apart else None), (starts.item(0) if len(starts) else None)


def _far_cluster(draft: Draft, ordered: Floats, distinct: Floats) -> float | None:
    """Where some values begin that cannot belong with the rest, as when ages over 89 are hidden as 300."""
    steps = np.diff(distinct)
    last = int(steps.argmax())
    gap = float(steps[last])
    start = float(distinct[last + 1])
    if reads_as("age", plain_words(draft.name)) and unit_key(draft.unit or "a") == unit_key("a"):
        older = distinct[distinct > _MAX_AGE]
        # Ages in months or days run on past the oldest age without a break.
        if 0 < len(older) < len(distinct) and older[0] > 1.25 * distinct[-len(older) - 1] > 40:
            return float(older[0])
    # A long tail spreads out as it goes, but a code or a second unit stays close together.
    is_apart = last >= 5 and gap > distinct[last] - distinct[0] and gap > 4 * (distinct[-1] - start)
    return start if is_apart and len(ordered) - ordered.searchsorted(start) >= 3 else None


def similar_levels(levels: Sequence[str], counts: Sequence[int]) -> Iterator[str]:
    """Findings on levels that hardly occur, and are one slip of the keys from a common one."""
    common = [level for level, count in zip(levels, counts, strict=True) if count >= 10]
    for level, count in zip(levels, counts, strict=True):
        if count <= 2 and len(level) > 3 and level.replace(" ", "").isalpha():
            for meant in (each for each in common if _is_one_slip(level.lower(), each.lower())):
                yield f"is {quote(level)} in {counted(count, 'row')}. Is that a slip for {quote(meant)}?"
                break


def _is_one_slip(typed: str, meant: str) -> bool:
    """Whether a letter was added, dropped or changed, or two swapped. `Type A` is no slip for `Type B`."""
    start = next((place for place, pair in enumerate(zip_longest(typed, meant)) if pair[0] != pair[1]), 0)
    if start and typed[start - 1] == " ":
        return False
    typed = typed[start:]
    meant = meant[start:]
    swapped = typed[1::-1] + typed[2:]
    return typed[1:] in (meant, meant[1:]) or meant[1:] == typed or swapped == meant
