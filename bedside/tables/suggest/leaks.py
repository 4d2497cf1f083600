"""Variables that give the outcome away, or nearly, and so would flatter a model."""

from collections.abc import Sequence
from math import log

import numpy as np

from bedside.data import Flags, Floats, Ints
from bedside.tables.suggest.measures import ranking, sample_of_each, surprise
from bedside.tables.suggest.verdicts import Verdict
from bedside.tables.values.column import Column

_MAX_OF_EACH = 5000
# The AUCs from which a variable is remarked on, and from which it is left out until it has a kind.
_STRONG = {"category": 0.9, "number": 0.95}
_NEARLY_EXACT = {"category": 0.97, "number": 0.995}
# How far beyond chance an AUC must be, in standard errors.
_SURE = 4
# A level is suspect if nearly all of its rows have the event, and it holds this share of all the events.
_MIN_RATE_IN_LEVEL = 0.98
_MIN_SHARE_OF_EVENTS = 0.2


def leak_verdicts(
    columns: Sequence[Column], outcomes: Ints, is_event: Flags, is_timed: bool
) -> dict[str, Verdict]:
    """What is concluded of each of these columns that alone tells most of the outcome.

    A leak stands alone. Where several variables are about as strong, the outcome is easy to predict: that
    is certain enough for a finding, and no question.
    """
    rows = sample_of_each(is_event, _MAX_OF_EACH)
    classes = int(outcomes.max()) + 1
    sampled_events = is_event[rows]
    sample = [each.values if len(rows) == len(outcomes) else each.values[rows] for each in columns]
    may_be_strong = _ranks_well(sample, sampled_events)
    sides = [sampled_events]
    has_several_classes = classes > 2 and not is_timed
    if has_several_classes:
        # The sign of one diagnosis among several is no leak, unless it also tells the commonest other.
        sides.append(outcomes[rows] == np.bincount(outcomes[~is_event]).argmax())
    found = {}
    aucs = {}
    for column, cells, is_promising in zip(columns, sample, may_be_strong, strict=True):
        if _is_copy(column, outcomes, rows, classes, len(columns)):
            reason = "It gives the outcome away: each of its values has one class."
            found[column.name] = Verdict("afterwards", reason, column.distinct <= classes, "leak")
        elif _is_blank_by_outcome(column, cells, sampled_events):
            reason = "It nearly gives the outcome away by where it is blank."
            found[column.name] = Verdict("afterwards", reason, False, "telling_blanks")
        elif column.form == "category":
            aucs[column] = min(_sure_auc(_event_rates(cells, side), side) for side in sides)
        elif column.form == "number" and is_promising:
            aucs[column] = min(_sure_auc(cells, side) for side in sides)
    third_best = max(sorted(aucs.values(), reverse=True)[2:3], default=0.5)
    # If nothing else is left to predict from, the question is asked with the variable in use.
    has_others = any(
        each.name not in found and aucs.get(each, 0) < _NEARLY_EXACT.get(each.form, 1) for each in columns
    )
    for column, auc in aucs.items():
        if auc >= _STRONG[column.form]:
            is_nearly_exact = auc >= _NEARLY_EXACT[column.form]
            stands_alone = is_nearly_exact or 2 * (1 - auc) <= 1 - third_best
            is_left_out = is_nearly_exact and has_others
            found[column.name] = Verdict(
                "afterwards" if is_left_out else "predictor",
                f"It alone nearly gives the outcome away (AUC {auc:.2f}).",
                is_certain=not stands_alone,
                kind="near_copy" if column.form == "category" else "strong_variable",
            )
    if has_several_classes:
        return found
    return _partial_leaks([each for each in aucs if each.form == "category"], is_event) | found


def _is_blank_by_outcome(column: Column, cells: Floats, is_event: Flags) -> bool:
    """Whether its blanks alone tell most of the outcome, and the dictionary does not vouch for them."""
    if not column.missing or column.entry.blank_is_finding:
        return False
    return _sure_auc(np.isnan(cells) * 1.0, is_event) >= _STRONG["category"]


def _partial_leaks(categories: Sequence[Column], is_event: Flags) -> dict[str, Verdict]:
    """The verdicts on categories with a level that amounts to the event, as `Expired` does among discharges.

    Its AUC may be modest, since the other events are spread over the other levels.
    """
    found = [each for each in categories if _has_level_of_events(each.values, is_event, len(categories))]
    reason = "It has a common level in which nearly every patient had the event."
    return {each.name: Verdict("predictor", reason, len(found) > 2, "near_copy") for each in found}


def _has_level_of_events(cells: Floats, is_event: Flags, tries: int) -> bool:
    known = ~np.isnan(cells)
    codes = cells[known].astype(np.int64)
    sizes = np.bincount(codes)
    events = np.bincount(codes[is_event[known]], minlength=len(sizes))
    total = int(events.sum())
    is_suspect = (events >= _MIN_RATE_IN_LEVEL * sizes) & (events >= _MIN_SHARE_OF_EVENTS * total)
    return any(
        surprise(events[code], sizes[code], total - events[code], len(codes) - sizes[code])
        > _SURE**2 + log(tries)
        for code in np.flatnonzero(is_suspect).tolist()
    )


def _is_copy(column: Column, outcomes: Ints, sample: Ints, classes: int, tries: int) -> bool:
    # Three or more classes may be copied as codes, which read as a number.
    if column.form != "category" and column.distinct > classes:
        return False
    for rows in (sample[:: 1 + len(sample) // 200], slice(None)):
        known = ~np.isnan(column.values[rows])
        distinct, codes = np.unique(column.values[rows][known], return_inverse=True)
        pairs = codes * classes + outcomes[rows][known]
        counts = np.bincount(pairs, minlength=len(distinct) * classes).reshape(-1, classes)
        if (np.count_nonzero(counts, axis=1) > 1).any():
            return False
    # In a handful of rows, some column will sort the classes by luck.
    totals = counts.sum(axis=0)[counts.any(axis=0)]
    information = -float(totals @ np.log(totals / totals.sum()))
    return information > len(distinct) * log(classes) + log(tries) + 3


def _ranks_well(columns: Sequence[Floats], is_event: Flags) -> Flags:
    """Which columns may have a high AUC, by a quick look at a few pairs of an event and another row."""
    if is_event.all() or not is_event.any() or not columns:
        return np.zeros(len(columns), dtype=np.bool_)
    random = np.random.default_rng(0)
    rows = np.concatenate([random.choice(np.flatnonzero(side), 100) for side in (is_event, ~is_event)])
    events, others = np.hsplit(np.array([cells[rows] for cells in columns]), 2)
    above = (events > others).sum(axis=1)
    below = (events < others).sum(axis=1)
    return np.asarray(np.maximum(above, below) >= 0.8 * (above + below))


def _event_rates(cells: Floats, is_event: Flags) -> Floats:
    """The rate of the event in each row's level. A rare level gets the overall rate."""
    codes = np.nan_to_num(cells, nan=-1).astype(np.int64) + 1
    sizes = np.bincount(codes)
    rates = np.where(sizes >= 5, np.bincount(codes, is_event) / np.maximum(sizes, 1), is_event.mean())
    return np.where(codes > 0, rates[codes], np.nan)


def _sure_auc(cells: Floats, is_event: Flags) -> float:
    """The AUC in its better direction, or a half if chance could explain it."""
    auc, z = ranking(cells, is_event)
    return max(auc, 1 - auc) if abs(z) > _SURE else 0.5
