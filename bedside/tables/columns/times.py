"""A time to an event: the time column, the censored status and the horizons."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from bedside.data import (
    DAYS_PER_UNIT,
    EVENT_FREE,
    Choice,
    FollowUp,
    FollowUpReport,
    HorizonReport,
    OutcomeEntry,
    Question,
    TimedOutcome,
    TimeUnit,
    Unsettled,
    counted,
    listing,
    number_text,
    quote,
    unit_key,
)
from bedside.errors import BadInput
from bedside.tables.columns.column import Column, Setting
from bedside.tables.columns.dates import are_numbered_dates
from bedside.tables.columns.kinds import read_column
from bedside.tables.columns.outcomes import find_class, harm_of, one_class, without_code
from bedside.tables.lexicon import Cells

_CENSORED = frozenset(
    ["0", "no", "n", "false", "unchecked", "alive", "living", "censored", "event free", "no event"]
)
# Taken as a competing event, these would lower every risk.
_LOST = re.compile(r"lost( to (follow[ -]?up|fu))?|ltfu?")
# In a column of such a name, 0 or "no" is the event.
_INVERTED_NAME = re.compile(r"(.* )?(censored|cnsr|alive|living|survived?|event free)")
_FLAGS = frozenset(["0", "no", "n", "false", "unchecked"])
# With fewer patients left at a horizon, each one moves the risk by over a tenth of those still well.
MIN_FOLLOWED = 10
_CURVE_POINTS = 60
_LONGEST_HORIZON_DAYS = 50_000


def read_times(column: Column, cells: Cells, setting: Setting) -> None:
    name = quote(column.name)
    unfit = BadInput(
        f"The time {name} must hold numbers: how long each patient was followed, and not a date.", "time"
    )
    column.entry = column.entry.model_copy(update={"kind": "number", "levels": {}})
    try:
        read_column(column, cells, setting)
    except BadInput as error:
        raise (unfit if column.missing == setting.rows else error) from None
    known = column.values[~np.isnan(column.values)]
    if not len(known) or (known.min() > 10_000 and are_numbered_dates(column.words, np.unique(known), False)):
        raise unfit
    if (negative := known[known < 0]).size:
        raise BadInput(
            f"The time {name} is negative in {counted(len(negative), 'row')}, such as "
            f"{number_text(negative[0])}. "
            'Correct them, or list a code for "not known" under "missing" in the dictionary.',
            "time",
        )
    column.findings = [finding for finding in column.findings if finding["kind"] != "ignored"]


def order_statuses(outcome: Column, asked: Sequence[str]) -> list[str]:
    """The events, and last the censored status."""
    levels = outcome.levels
    named = [find_class(outcome, each, "censored") for each in asked] or [_guess_censored(outcome)]
    censored = named[0]
    events = [level for level in levels if level not in named]
    if not events:
        raise one_class(outcome.name)
    if EVENT_FREE in events:
        message = f"An event cannot be called {quote(EVENT_FREE)}. Is that the censored class?"
        raise BadInput(message, "censored")
    for lost in (level for level in events if _LOST.fullmatch(without_code(level))):
        advice = f'If it means censored, merge it with {quote(censored)} under "levels" in the dictionary.'
        outcome.note("follow_up", f"= {quote(lost)} counts as a competing event. {advice}")
    return [*events, censored]


def _guess_censored(outcome: Column) -> str:
    levels = outcome.levels
    words = {level: without_code(level) for level in levels}
    found = [level for level in levels if words[level] in _CENSORED or _LOST.fullmatch(words[level])]
    found = found or list(
        {level for code, level in outcome.aliases.items() if code == "0" and harm_of(level) <= 0}
    )
    if len(found) == 1 and not (_INVERTED_NAME.fullmatch(outcome.words) and words[found[0]] in _FLAGS):
        return found[0]
    if not found and all(harm_of(level) > 0 for level in levels):
        # Every patient was followed until an event.
        return "censored"
    merge = ' If several do, merge them under "levels" in the dictionary.' if len(found) > 1 else ""
    message = (
        f'Give the censored class of {quote(outcome.name)}, which means "no event when last seen": '
        f"one of {listing(levels, 20)}.{merge}"
    )
    choices = [Choice(label=f"{quote(level)} means no event", states={"censored": level}) for level in levels]
    raise Unsettled(
        Question(kind="censored", variable=outcome.name, message=message, choices=choices), "censored"
    )


def timing(entry: OutcomeEntry, times: Column, horizon: float) -> dict[str, TimeUnit | int]:
    """The time unit and the main horizon in days, as far as they are known."""
    written = next(
        (unit for unit in DAYS_PER_UNIT if times.unit and unit_key(unit) == unit_key(times.unit)), None
    )
    unit = entry.time_unit or written
    if written and unit != written:
        message = f"The time unit is {quote(str(unit))}, but {quote(times.name)} is in {quote(written)}."
        raise BadInput(message, "dictionary.outcome.time_unit")
    if unit is None:
        return {}
    days = max(1, round(min(horizon * DAYS_PER_UNIT[unit], 2 * _LONGEST_HORIZON_DAYS)))
    if days > _LONGEST_HORIZON_DAYS:
        raise BadInput(f"The horizon is over {_LONGEST_HORIZON_DAYS:,} days. Check the time unit.", "horizon")
    if entry.horizon_days and abs(entry.horizon_days - days) > 1 + days / 50:
        raise BadInput(
            f"The dictionary's horizon_days is {entry.horizon_days:,}, but the first horizon is "
            f"{counted(days, 'day')}. Leave horizon_days out: it follows from the horizon and the time unit.",
            "dictionary.outcome.horizon_days",
        )
    return {"time_unit": unit, "horizon_days": days}


def check_horizons(outcome: TimedOutcome, follow_up: FollowUp) -> None:
    times = np.sort(follow_up.times)
    for horizon in outcome.horizons:
        followed = int(follow_up.at_risk(horizon))
        if followed >= MIN_FOLLOWED:
            continue
        given = number_text(horizon)
        longest = number_text(times[-1])
        fault = (
            f"Too few patients reach the horizon {given}: {followed}, where {MIN_FOLLOWED} are needed."
            if followed
            else f"The horizon {given} is past all follow-up, which ends at {longest}."
        )
        if len(times) >= MIN_FOLLOWED:
            latest = number_text(times[-MIN_FOLLOWED])
            fault += f" Choose one of at most {latest}, in the unit of {quote(outcome.time)}."
        raise BadInput(fault, "horizon")
    if not (follow_up.classes_at(outcome.horizon) == outcome.event_index).any():
        raise BadInput(
            f"No patient has the event {quote(outcome.event)} by the horizon {number_text(outcome.horizon)}. "
            f"Choose a later one, in the unit of {quote(outcome.time)}.",
            "horizon",
        )


def follow_up_report(outcome: TimedOutcome, follow_up: FollowUp) -> FollowUpReport:
    longest = float(follow_up.times.max())
    is_censored = follow_up.statuses == follow_up.censored
    # The tail, where a few patients make great steps, is not drawn.
    end = float(np.partition(follow_up.times, -MIN_FOLLOWED)[-MIN_FOLLOWED])
    steps = [float(f"{time:.3g}") for time in np.linspace(0, end, _CURVE_POINTS + 1)]
    times = np.union1d(np.minimum(steps, end), outcome.horizons)
    risks = follow_up.incidence(times).round(6)
    report: FollowUpReport = {
        "time": outcome.time,
        "censored": outcome.censored,
        "censored_rows": int(is_censored.sum()),
        "median": _median_follow_up(FollowUp(follow_up.times, is_censored.astype(np.int64), 0, 2)),
        "longest": longest,
        "horizons": [_horizon_report(outcome.classes, follow_up, horizon) for horizon in outcome.horizons],
        "curve": {
            "times": times.tolist(),
            "risks": {name: risks[:, k].tolist() for k, name in enumerate(outcome.classes[:-1])},
            "followed": follow_up.at_risk(times).tolist(),
        },
    }
    if outcome.time_unit:
        report["time_unit"] = outcome.time_unit
    return report


def _median_follow_up(reverse: FollowUp) -> float | None:
    """By the reverse Kaplan-Meier curve, in which censoring is the event."""
    times = np.unique(reverse.times)
    reached = times[reverse.incidence(times)[:, 1] >= 0.5 - 1e-12]
    return float(reached[0]) if len(reached) else None


def _horizon_report(classes: Sequence[str], follow_up: FollowUp, horizon: float) -> HorizonReport:
    return {
        "horizon": horizon,
        "followed": int(follow_up.at_risk(horizon)),
        "lost": int(follow_up.is_lost(horizon).sum()),
        "probabilities": dict(zip(classes, follow_up.incidence(horizon).tolist(), strict=True)),
    }


def thin_horizons(report: FollowUpReport) -> Iterator[str]:
    for each in report["horizons"]:
        if each["lost"] > 4 * each["followed"]:
            yield (
                f"By the horizon {number_text(each['horizon'])}, {counted(each['lost'], 'patient')} had been "
                f"censored, and only {each['followed']:,} were still followed. Risks there are less sure."
            )
