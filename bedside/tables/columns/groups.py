"""Which rows belong together, so that no fold is tested on a patient whom it was fitted on."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from bedside.arrays import Floats, Ints
from bedside.errors import BadInput
from bedside.messages import quote
from bedside.tables.columns.column import Column
from bedside.tables.columns.identifiers import names_a_patient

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
    places = np.arange(len(values))
    cells = pl.DataFrame({"value": values, "row": places})
    first = cells.select(pl.col("row").min().over("value")).to_series().to_numpy()
    first = np.where(np.isnan(values), places, first)
    codes: Ints = (np.cumsum(first == places) - 1)[first]
    return codes


def stated_group(columns: Sequence[Column], name: str) -> tuple[str, Ints]:
    column = next((column for column in columns if column.name == name), None)
    if column is None:
        raise BadInput(f"{quote(name)} cannot group the rows: it is the outcome, or its time.", "group")
    codes = group_codes(column.values)
    if np.isnan(column.values).all() or not codes.any():
        raise BadInput(f"{quote(name)} cannot group the rows: it has fewer than two values.", "group")
    return name, codes


def default_group(columns: Sequence[Column], groups: Mapping[str, Ints]) -> str | None:
    """An id that repeats as a patient's would. Of several, the one named so, or else the coarsest."""
    ranks = {}
    for column in columns:
        if column.is_id and column.name in groups:
            sizes = np.bincount(groups[column.name][~np.isnan(column.values)])
            sizes = sizes[sizes > 0]
            if len(sizes) >= _FEWEST_PATIENTS and np.median(sizes) <= _MOST_ROWS_EACH:
                ranks[column.name] = not names_a_patient(column), len(sizes)
    return min(ranks, key=ranks.__getitem__, default=None)
