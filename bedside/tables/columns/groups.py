"""Which rows belong together, so that no fold is tested on a patient whom it was fitted on."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.errors import BadInput
from bedside.messages import quote
from bedside.tables.columns.column import Column

# Fewer values than this, or more rows for each, are sites or wards, which are a study design's to choose.
_FEWEST_PATIENTS = 30
_MOST_ROWS_EACH = 20


def repeating(columns: Sequence[Column]) -> Iterator[tuple[str, Ints]]:
    """The ignored columns that could keep a patient's or a site's rows together."""
    for column in columns:
        if column.kind == "ignored" and np.fmin.reduce(column.values) < np.fmax.reduce(column.values):
            codes = group_codes(column.values)
            if codes.max() + 1 < len(codes):
                yield column.name, codes


def group_codes(values: Floats) -> Ints:
    """Numbered as they first appear, however the file spelt them. A blank is a group of one."""
    _, first, codes = np.unique(values, return_index=True, return_inverse=True, equal_nan=False)
    return first.argsort().argsort()[codes]


def stated_group(column: Column) -> Ints:
    codes = group_codes(column.values)
    if np.isnan(column.values).all() or not codes.any():
        raise BadInput(f"{quote(column.name)} cannot group the rows: it has fewer than two values.", "group")
    return codes


def default_group(columns: Sequence[Column], groups: Mapping[str, Ints]) -> str | None:
    """Of the ids that repeat as a patient's would, the coarsest: a patient's, and not an admission's."""
    sizes = {c.name: np.bincount(groups[c.name]) for c in columns if c.is_id and c.name in groups}
    fit = [
        n for n, rows in sizes.items() if len(rows) >= _FEWEST_PATIENTS and np.median(rows) <= _MOST_ROWS_EACH
    ]
    return min(fit, key=lambda name: len(sizes[name]), default=None)
