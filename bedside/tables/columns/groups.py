"""Which rows belong together, so that no fold is tested on a patient whom it was fitted on."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from bedside.data import (
    MAX_ROWS_PER_PATIENT,
    MIN_PATIENT_IDS,
    Flags,
    Floats,
    Ints,
    looks_like_patient_ids,
    quote,
)
from bedside.errors import BadInput
from bedside.tables.columns.column import GIVE_A_KIND, Column
from bedside.tables.columns.identifiers import RECORD_ID, are_tokens, names_a_patient, names_someone

# An unnamed id is judged on the rows of this many of its values, against this many columns.
_PATIENTS_JUDGED = 500
_MAX_WITNESSES = 50


def leave_out_unnamed_ids(columns: Sequence[Column], outcome: Column) -> None:
    """Whatever its name, an id is numbered 1 to n or as `P017`, and something is fixed for each patient."""
    witnesses = [outcome, *(column for column in columns if column.kind != "ignored")][:_MAX_WITNESSES]
    for column in witnesses[1:]:
        if column.entry.kind or column.entry.levels or not _is_numbered(column):
            continue
        rows = np.flatnonzero(column.values < _PATIENTS_JUDGED)
        rows = rows[np.argsort(column.values[rows], kind="stable")]
        is_same = np.diff(column.values[rows]) == 0
        if any(_is_fixed(other.values[rows], is_same) for other in witnesses if other is not column):
            column.ignore(f"{RECORD_ID} {GIVE_A_KIND}")
            column.is_id = True
            column.spare = None


def _is_numbered(column: Column) -> bool:
    if column.kind == "category":
        count = len(column.levels)
    elif column.range and column.range[0] in (0, 1):
        count = int(column.range[1] - column.range[0]) + 1
    else:
        return False
    rows = len(column.values)
    if column.missing or count < MIN_PATIENT_IDS or not count < rows <= 2 * MAX_ROWS_PER_PATIENT * count:
        return False
    if column.kind == "category":
        has_form = not column.exact and names_someone(column) and are_tokens(column.levels)
    else:
        # A count also runs from 1 to n, but its equal values do not stand together.
        has_form = int(np.count_nonzero(np.diff(column.values))) < count and not (column.values % 1).any()
    if not has_form:
        return False
    # Some patients may have been taken out.
    sizes = np.bincount(column.values.astype(np.int64))
    return bool(
        np.count_nonzero(sizes) >= 0.8 * count and np.median(sizes[sizes > 0]) <= MAX_ROWS_PER_PATIENT
    )


def _is_fixed(cells: Floats, is_same: Flags) -> bool:
    """`cells` are in the id's order. An age band is fixed for each age too, but it only ever goes up."""
    steps = np.diff(cells)
    within, between = (steps[side & ~np.isnan(steps)] for side in (is_same, ~is_same))
    turns = min((between > 0).sum(), (between < 0).sum())
    # The second test asks for more agreement than chance would give.
    return bool(
        turns >= max(4, 0.05 * len(between))
        and len(within) * (between != 0).mean() >= 12
        and (within != 0).mean() <= 0.01
    )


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
            if looks_like_patient_ids(sizes):
                ranks[column.name] = not names_a_patient(column), np.count_nonzero(sizes)
    return min(ranks, key=ranks.__getitem__, default=None)
