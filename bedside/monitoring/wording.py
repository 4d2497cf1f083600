"""Alarms as sentences: what changed, and since when. They quote counts, and no patient's value."""

from datetime import UTC, datetime

from bedside.data import (
    Schema,
    Variable,
    number_text,
    unit_text,
)
from bedside.monitoring.calibration import Change
from bedside.monitoring.indicators import IndicatorKind
from bedside.monitoring.inputs import InputChange
from bedside.monitoring.observed import ObservedEpisodes
from bedside.monitoring.signals import Run

_DRIFTS: dict[Change, str] = {
    "more": "the risks have been too low",
    "fewer": "the risks have been too high",
    "flatter": "the risks have been too extreme, the high ones too high and the low ones too low",
}
_ADVICE: dict[IndicatorKind, str] = {
    "blank": "Check its feed.",
    "above": "Check whether its unit has changed.",
    "below": "Check whether its unit has changed.",
    "level": "Check whether its coding has changed.",
}


def drift_text(change: Change, since: ObservedEpisodes, smallest_group: int) -> str:
    """`since` holds the untreated patients from the change on."""
    opening = f"Since {_day(since.asked_at.min())}, {_DRIFTS[change]}"
    predictions = since.predictions()
    if len(since) < smallest_group or change == "flatter":
        return f"{opening}."
    return (
        f"{opening}: {predictions.rate:.1%} of {len(since):,} patients had the outcome, "
        f"where {predictions.mean_risk:.1%} was expected."
    )


def input_change_text(change: InputChange, schema: Schema) -> str:
    variable = schema.variables[change.column]
    run = change.run
    at_first = "" if change.at_first is None else f" and {change.at_first:.0%} at first"
    fact = indicator_text(change.fact, change.value, variable)
    return (
        f"Since {_day(run.since)}, {variable.title} has been {fact} "
        f"in {run.hits / run.patients:.0%} of {run.patients:,} predictions, "
        f"against {change.in_cohort:.0%} in the cohort{at_first}. {_ADVICE[change.fact]}"
    )


def refusals_text(run: Run, cause: Variable | None) -> str:
    opening = f"Since {_day(run.since)}, {run.hits:,} of {run.patients:,} patients have been refused"
    if cause is None:
        return f"{opening}. Check what the callers send."
    change = "whether it has a new level" if cause.levels else "whether its unit has changed"
    return f"{opening}, many for their value of {cause.title}. Check {change}."


def indicator_text(fact: IndicatorKind, value: float, variable: Variable) -> str:
    if fact == "blank":
        return "blank"
    if fact == "level":
        return f"“{variable.levels[int(value)]}”"
    return (
        f"{'over' if fact == 'above' else 'under'} {number_text(value)} {unit_text(variable.unit)}".rstrip()
    )


def _day(seconds: float) -> str:
    day = datetime.fromtimestamp(seconds, UTC)
    return f"{day.day} {day:%B %Y}"


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
