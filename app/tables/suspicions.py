"""Signs within one column that it does not mean what it seems to. Each is worded to follow the column's name."""

from collections.abc import Iterator, Sequence

import numpy as np

from app.tables.report import FindingKind
from models.arrays import Floats
from models.cells import number_text
from models.messages import counted, nearest, quote

_LOW_MARKS = frozenset([0, -1, -9, -99, -999, -9999])
_HIGH_MARKS = frozenset([9, 99, 999, 9999, 99999, 99.9, 999.9, 88, 888, 8888])
_MOST_CODES = 8
# A mark for "not measured" stands this many ordinary steps apart from the real values.
_APART = 4


def odd_numbers(ordered: Floats, distinct: Floats, is_declared: bool) -> Iterator[tuple[FindingKind, str]]:
    if len(distinct) < 3:
        return
    for inward, marks in ((distinct, _LOW_MARKS), (distinct[::-1], _HIGH_MARKS)):
        edge = inward.item(0)
        if edge in marks:
            steps = np.abs(np.diff(inward[:12]))
            count = int(ordered.searchsorted(edge, "right") - ordered.searchsorted(edge))
            gap = steps[0] / np.median(steps[1:])
            if (count > 2 and gap >= _APART) or (edge != 0 and steps[0] > abs(inward[-1] - inward[1]) * 2):
                yield (
                    "spike",
                    (
                        f"is {number_text(edge)} in {counted(count, 'row')}, well apart from its other values. "
                        'If that means "not measured", list it under "missing" in the dictionary.'
                    ),
                )
    few = len(distinct) <= _MOST_CODES and len(ordered) >= 3 * len(distinct)
    if few and not is_declared and (distinct == np.floor(distinct)).all():
        codes = ", ".join(map(number_text, distinct.tolist()))
        yield (
            "codes",
            (
                f"holds only {codes}, and was read as a number. "
                'If these are codes with no order, give it the kind "category" in the dictionary.'
            ),
        )


def similar_levels(levels: Sequence[str], counts: Sequence[int]) -> Iterator[str]:
    """A level that hardly occurs, and is spelt nearly like a common one, is probably a slip."""
    common = [level for level, count in zip(levels, counts, strict=True) if count >= 10]
    for level, count in zip(levels, counts, strict=True):
        if count <= 2 and level.replace(" ", "").isalpha() and (meant := nearest(level, common, 0.75)):
            yield f"is {quote(level)} in {counted(count, 'row')}. If that means {quote(meant)}, correct the file."
