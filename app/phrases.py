"""Outcomes, figures and times in a clinician's words. Nothing here is escaped."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from math import floor, log10

from bedside.cells import level_key
from bedside.messages import counted
from bedside.results import Path, Result
from bedside.schema import Outcome, Schema
from bedside.wording import conditions_text, number_text, percent_text, unit_text

CAUTION = "This shows association in past patients, not the effect of any treatment."

_MOST_NAMED = 12
_YES = ("yes", "y", "true")
_DIED = ("died", "dead", "death", "deceased")


@dataclass(frozen=True)
class Event:
    """The event as it fits into a sentence: "the chance of {name} {horizon}", "10 {happened}"."""

    name: str
    happened: str
    horizon: str

    @classmethod
    def of(cls, outcome: Outcome) -> "Event":
        event = level_key(outcome.event)
        others = [level_key(name) for name in outcome.classes if name != outcome.event]
        # Beside 0, a 1 means yes. Beside 2 it often means no.
        is_yes = len(others) == 1 and (event in _YES or (event, *others) == ("1", "0"))
        if is_yes and outcome.label:
            name = mid_sentence(outcome.label)
        elif is_yes and level_key(outcome.name) in _DIED:
            name = "death"
        else:
            # Nobody has said what the class means, so it is quoted as the file has it.
            name = f"{mid_sentence(outcome.label or outcome.name)} “{outcome.event}”"
        death = re.fullmatch(r"death( (?:in|at|from|within|before|after|during|by) [^“]+)?", name)
        happened = f"died{death[1] or ''}" if death else "died" if event in _DIED else f"had {name}"
        return cls(name, happened, _horizon(outcome.horizon_days))

    @property
    def phrase(self) -> str:
        return f"{self.name} {self.horizon}".rstrip()


def mid_sentence(label: str) -> str:
    """Without its opening capital, unless that belongs to an acronym or a name, as in ICU or Crohn's."""
    return re.sub(r"^[A-Z][a-z]+(?= |$)", lambda word: word[0].lower(), label)


def _horizon(days: int | None) -> str:
    if days is None:
        return ""
    years = round(days / 365.25)
    is_years = years and abs(days - years * 365.25) <= 1 + years / 4
    return f"within {counted(years, 'year') if is_years else counted(days, 'day')}"


def in_a_hundred(probability: float) -> int:
    """Like the percentage, never none and never all."""
    return min(99, max(1, round(100 * probability)))


def chances_text(bounds: Sequence[float]) -> str:
    """A range of chances. One too narrow to show is given once."""
    low, high = map(percent_text, bounds)
    return low if low == high else f"{low} to {high}"


def estimate_text(result: Result, schema: Schema) -> str:
    chance = percent_text(result["probabilities"][result["event"]])
    return (
        f"Estimated chance of {Event.of(schema.outcome).phrase}: {chance}"
        f" (90% interval {chances_text(result['interval'])})."
        f" Among all past patients it was {percent_text(result['base_rate'])}."
    )


def group_text(group: Path, schema: Schema) -> str:
    counts, findings = group["counts"], conditions_text(group["conditions"], schema, "; ")
    patients = counted(sum(counts.values()), "similar past patient")
    events = counts.get(schema.outcome.event, 0)
    return f"Of {patients} ({findings}), {events:,} {Event.of(schema.outcome).happened}."


def blanks_text(schema: Schema, known: Container[str]) -> str:
    """Empty unless a variable is blank whose blank the model takes as a finding."""
    titles = [each.title for each in schema.variables if each.blank_is_finding and each.name not in known]
    return f"Taken as not recorded, which can itself move the estimate: {some(titles)}" if titles else ""


def some(titles: Sequence[str]) -> str:
    more = len(titles) - _MOST_NAMED
    return "; ".join(titles[:_MOST_NAMED]) + (f"; and {more:,} more" if more > 0 else "")


def amount_text(value: float | str, unit: str | None) -> str:
    return value if isinstance(value, str) else f"{number_text(value)} {unit_text(unit)}".rstrip()


def recorded_text(value: float | str, unit: str | None) -> str:
    """For a value from an EHR, which may have more digits than were measured, above all once converted."""
    if not isinstance(value, str) and float(f"{value:.5g}") != value:
        value = round(value, 2) if abs(value) >= 1 else float(f"{value:.3g}")
    return amount_text(value, unit)


def span_text(bounds: tuple[float, float]) -> str:
    """A range, to the digits that a reader can use."""
    low, high = bounds
    digits = max(0, 1 - floor(log10(high - low))) if high > low else 6
    return " to ".join(number_text(round(end, digits) + 0.0) for end in bounds).replace("-", "−")


def figure_text(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "–"
    return f"{value:z.{1 if abs(value) >= 10 else digits}f}".replace("-", "−")


def p_value_text(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else figure_text(p)


def duration_text(seconds: float | None) -> str:
    if seconds is None:
        return "–"
    if seconds < 0.001:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"


def moment_text(seconds: float) -> str:
    when = datetime.fromtimestamp(seconds, UTC)
    return f"{when.day} {when:%b %Y, %H:%M} UTC"
