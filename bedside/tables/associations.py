"""Findings on how a predictor goes with the outcome. They change nothing in the plan."""

from collections.abc import Iterator
from math import log

import numpy as np

from bedside.data import Finding, Flags, Floats, listing
from bedside.tables.suggest.measures import ranking, surprise
from bedside.tables.values.column import Column, finding

_TELLING_ODDS = 2.5
_UNLESS_KNOWN = "Leave it out unless it is known at the moment of prediction."


def outcome_findings(column: Column, values: Floats, is_event: Flags, tries: int) -> Iterator[Finding]:
    """The findings on a predictor's blanks, its levels and any stated direction, among `tries` predictors."""
    if column.missing > 0.8 * len(values):
        share = column.missing / len(values)
        yield finding(column.name, "mostly_missing", f"is missing in {share:.0%} of the rows.")
    if column.missing and column.known:
        yield from _telling_blanks(column, values, is_event, tries)
    if column.form == "category" and column.distribution and column.distinct > 2:
        yield from _levels_without_events(column, values, is_event, tries)
    if direction := column.entry.direction:
        auc, z = ranking(values if direction == "up" else -values, is_event)
        if z < -3:
            predicate = f'has the direction "{direction}", but the cohort shows the opposite (AUC {auc:.2f}).'
            yield finding(column.name, "direction", f"{predicate} Check how it is coded.")


def _telling_blanks(column: Column, values: Floats, is_event: Flags, tries: int) -> Iterator[Finding]:
    blanks = column.missing
    known = column.known
    blank_events = int(np.count_nonzero(np.isnan(values) & is_event))
    known_events = int(np.count_nonzero(is_event)) - blank_events
    blank_odds = (blank_events + 0.5) / (blanks - blank_events + 0.5)
    known_odds = (known_events + 0.5) / (known - known_events + 0.5)
    is_large = abs(log(blank_odds / known_odds)) > log(_TELLING_ODDS)
    if is_large and surprise(blank_events, blanks, known_events, known) > 3 + log(tries):
        yield finding(
            column.name,
            "telling_blanks",
            f"foretells the outcome by being blank: the event's rate is {blank_events / blanks:.1%} where "
            f"it is blank, and {known_events / known:.1%} where it is not. {_UNLESS_KNOWN}",
        )


def _levels_without_events(column: Column, values: Floats, is_event: Flags, tries: int) -> Iterator[Finding]:
    """A finding on common levels that never have the event, as the dead are never readmitted."""
    cells = values[is_event]
    events = np.bincount(cells[~np.isnan(cells)].astype(np.int64), minlength=column.distinct)
    expected = np.array(column.distribution) * len(cells) / len(is_event)
    never = np.flatnonzero((events == 0) & (expected > 4 + log(tries * column.distinct)))
    if len(never):
        yield finding(
            column.name,
            "no_events",
            f"never has the event where it is {listing([column.levels[each] for each in never], 5)}. "
            "If such patients cannot have it, take their rows out.",
        )
