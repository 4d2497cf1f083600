"""Signs that a variable was recorded after the outcome, and so would flatter a model."""

from collections.abc import Sequence
from math import log

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.tables.columns.column import GIVE_A_KIND, UNLESS_KNOWN, Column

# The weaker signs are judged on this many rows, evenly spread.
_SAMPLE = 10_000
_NEAR_COPY_AUC = 0.9
_STRONG_AUC = 0.95
# How far beyond chance a sign must be, in standard errors.
_SURE = 4
_TELLING_ODDS = 2.5


def find_leaks(columns: Sequence[Column], values: Floats, outcomes: Ints, event: int) -> None:
    """Ignore the outcome's copies, and note the weaker signs. `values` holds all the columns."""
    rows = slice(None, None, 1 + len(outcomes) // _SAMPLE)
    sample = values[rows]
    is_event = outcomes[rows] == event
    classes = int(outcomes.max()) + 1
    all_events = outcomes == event
    sides = [is_event] if classes == 2 else [outcomes[rows] == k for k in range(classes)]
    may_be_strong = _ranks_well(sample, is_event)
    for k, column in enumerate(columns):
        if column.kind == "ignored":
            continue
        cells = sample[:, k]
        if column.entry.kind is None and _is_copy(column, outcomes, rows, classes, len(columns)):
            reason = "It gives the outcome away: each of its values has one class."
            column.ignore(f"{reason} {GIVE_A_KIND}", "leak")
            continue
        if column.kind == "category":
            auc = sum(_sure_auc(_event_rates(cells, side), side) for side in sides) / len(sides)
            if auc >= _NEAR_COPY_AUC:
                column.note("near_copy", f"is nearly a copy of the outcome (AUC {auc:.2f}). {UNLESS_KNOWN}")
        elif classes == 2 and may_be_strong[k] and (auc := _sure_auc(cells, is_event)) >= _STRONG_AUC:
            column.note(
                "strong_variable", f"alone all but settles the outcome (AUC {auc:.2f}). {UNLESS_KNOWN}"
            )
        if column.missing:
            _check_blanks(column, all_events, len(columns))


def _is_copy(column: Column, outcomes: Ints, sample: slice, classes: int, tries: int) -> bool:
    # Three or more classes may be copied as codes, which read as a number.
    if not column.levels and classes == 2:
        return False
    for rows in (sample, slice(None)):
        known = ~np.isnan(column.values[rows])
        distinct, codes = np.unique(column.values[rows][known], return_inverse=True)
        if len(distinct) > (len(column.levels) or classes):
            return False
        pairs = codes * classes + outcomes[rows][known]
        counts = np.bincount(pairs, minlength=len(distinct) * classes).reshape(-1, classes)
        if (np.count_nonzero(counts, axis=1) > 1).any():
            return False
    # In a handful of rows, some column will sort the classes by luck.
    totals = counts.sum(axis=0)[counts.any(axis=0)]
    surprise = -float(totals @ np.log(totals / totals.sum()))
    return surprise > len(distinct) * log(classes) + log(tries) + 3


def _ranks_well(values: Floats, is_event: Flags) -> Flags:
    """A quick look at all the columns at once, on a few pairs of an event and another row."""
    if is_event.all() or not is_event.any():
        return np.zeros(values.shape[1], dtype=np.bool_)
    random = np.random.default_rng(0)
    events, others = (values[random.choice(np.flatnonzero(side), 100)] for side in (is_event, ~is_event))
    above = (events > others).sum(axis=0)
    below = (events < others).sum(axis=0)
    return np.asarray(np.maximum(above, below) >= 0.8 * (above + below))


def _event_rates(cells: Floats, is_event: Flags) -> Floats:
    """The rate of the event in each row's level. A rare level gets the overall rate."""
    codes = np.nan_to_num(cells, nan=-1).astype(np.int64) + 1
    sizes = np.bincount(codes)
    rates = np.where(sizes >= 5, np.bincount(codes, is_event) / np.maximum(sizes, 1), is_event.mean())
    return np.where(codes > 0, rates[codes], np.nan)


def _sure_auc(cells: Floats, is_event: Flags) -> float:
    """The AUC in its better direction, or a half if chance could explain it."""
    known = ~np.isnan(cells)
    outcomes = is_event[known].astype(np.int64)
    events = int(outcomes.sum())
    if not 0 < events < len(outcomes):
        return 0.5
    cases = np.sort(cells[known & is_event])
    controls = np.sort(cells[known & ~is_event])
    # Mann and Whitney's U: the controls below each case, with ties counted half.
    below = (controls.searchsorted(cases) + controls.searchsorted(cases, side="right")) / 2
    auc = float(below.mean()) / len(controls)
    error = ((len(outcomes) + 1) / (12 * events * (len(outcomes) - events))) ** 0.5
    return max(auc, 1 - auc) if abs(auc - 0.5) > _SURE * error else 0.5


def _check_blanks(column: Column, is_event: Flags, tries: int) -> None:
    if column.missing > 0.8 * len(column.values):
        column.note("mostly_missing", f"is missing in {column.missing / len(column.values):.0%} of the rows.")
    rows = len(is_event)
    events = np.count_nonzero(is_event)
    blanks = column.missing
    both = np.count_nonzero(np.isnan(column.values) & is_event)
    if not (0 < blanks < rows and 0 < events < rows):
        return
    seen = [both, blanks - both, events - both, rows - blanks - events + both]
    expected = [side * kind / rows for side in (blanks, rows - blanks) for kind in (events, rows - events)]
    # The likelihood ratio stays fair where a cell expects only a few events.
    surprise = sum(count * log(count / mean) for count, mean in zip(seen, expected, strict=True) if count)
    log_odds = log((seen[0] + 0.5) * (seen[3] + 0.5) / ((seen[1] + 0.5) * (seen[2] + 0.5)))
    if abs(log_odds) > log(_TELLING_ODDS) and surprise > 3 + log(tries):
        blank_rate = both / blanks
        known_rate = (events - both) / (rows - blanks)
        column.note(
            "telling_blanks",
            f"foretells the outcome by being blank: the event's rate is {blank_rate:.1%} where it is blank, "
            f"and {known_rate:.1%} where it is not. {UNLESS_KNOWN}",
        )
