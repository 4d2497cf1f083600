"""An Observation's status, time and value, as the record states them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from math import nan
from typing import NamedTuple

from bedside.data import (
    MAX_MAGNITUDE,
    UCUM,
    Variable,
    canonical_unit,
    clean_text,
    code_system_url,
    d_dimer_scale,
    find_level,
    is_per_body_surface,
    quote,
)
from bedside.elements import Element, child, text
from bedside.fhir.concepts import codes, words
from bedside.fhir.feeds import Feed, scale_of_tests

# The statuses that count, and whether each is a correction.
VALID_STATUSES = {"final": False, "amended": True, "corrected": True}

_BARE = ("1", "[pH]")
# A quantity in a valueString. A comma could be either mark, and a digit after the number could be a range.
_QUANTITY = re.compile(r"(?P<comparator>[<>]=?)? ?(?P<value>-?(\d+\.?\d*|\.\d+))( ?(?P<unit>[^\d\s,.+-].*))?")
_MAX_TEXT_LENGTH = 200
_CACHED_UNITS = 1024


class Reading(NamedTuple):
    """What an event holds: a number in some unit, a level, or neither."""

    number: float = nan
    unit: str = ""
    text: str = ""
    # Why it holds neither. Reads after "the result".
    problem: str = ""


NO_VALUE = Reading(problem="has no value")


def written_time(observation: Element) -> str:
    if written := text(observation, "effectiveDateTime"):
        return written
    period = child(observation, "effectivePeriod")
    return (
        text(observation, "effectiveInstant")
        or text(period, "end")
        or text(period, "start")
        or text(observation, "issued")
    )


def read_result(feed: Feed, observation: Element, part: Element, tests: Sequence[str]) -> Reading:
    """The value of `part`, which is the Observation or one of its components. `tests` are its codes."""
    if part.get("modifierExtension") or observation.get("modifierExtension"):
        return Reading(problem="has a modifier that Bedside does not know")
    if part.get("dataAbsentReason"):
        return Reading(problem="is marked as absent")
    if quantity := child(part, "valueQuantity"):
        return read_amount(feed, quantity, tests)
    if "valueInteger" in part:
        return read_amount(feed, {"value": part["valueInteger"]}, tests)
    written = _QUANTITY.fullmatch(text(part, "valueString").strip()[:_MAX_TEXT_LENGTH])
    if written and (feed.needs_number or feed.entry.kind is None):
        return read_amount(feed, written.groupdict(), tests)
    return Reading(problem="is not a quantity") if feed.needs_number else _level(feed, part)


def _level(feed: Feed, part: Element) -> Reading:
    coded = codes(part, "valueCodeableConcept")
    if level := next((feed.levels[code] for code in coded if code in feed.levels), None):
        return Reading(text=level)
    # A code is never compared with a level, since 1 means different things in different codings.
    names = [*words(part, "valueCodeableConcept", "display"), *words(part, "valueString", "display")]
    if isinstance(truth := part.get("valueBoolean"), bool):
        names = [str(truth).lower()]
    if not (coded or names):
        return NO_VALUE
    name = clean_text((names or coded)[0])[:_MAX_TEXT_LENGTH]
    entry = feed.entry
    # A cohort's levels are whatever its results say, unless the binding lists them.
    if not (isinstance(entry, Variable) and entry.levels):
        listed = next((level for level in feed.levels.values() if level.casefold() == name.casefold()), "")
        return Reading(text=listed if feed.levels else name)
    if level := find_level(entry, *names):
        return Reading(text=level)
    return Reading(problem=f"is {quote(name)}, for which the model has no level")


def read_amount(feed: Feed, quantity: Element, tests: Sequence[str] = ()) -> Reading:
    """A Quantity in its own unit. Unlike a table's event, one with no unit is not taken to be in any."""
    if (value := _number(quantity.get("value"))) is None:
        return NO_VALUE
    if comparator := quantity.get("comparator"):
        sign = comparator if comparator in ("<", "<=", ">=", ">") else "near"
        return Reading(problem=f"is only a bound ({sign} {value:g})")
    unit, scale = _unit(
        text(quantity, "system")[:_MAX_TEXT_LENGTH],
        text(quantity, "code")[:_MAX_TEXT_LENGTH],
        text(quantity, "unit")[:_MAX_TEXT_LENGTH],
    )
    if not feed.unit:
        return Reading(value, unit)
    if not unit:
        return Reading(value) if canonical_unit(feed.unit) in _BARE else Reading(problem="has no unit")
    # A D-dimer's scale may be in its unit's code, in the unit as displayed, or in the test's code.
    given = scale or scale_of_tests(tests)
    wanted = feed.d_dimer_scale
    if given != wanted:
        unstated = "units that do not say FEU or DDU"
        return Reading(problem=f"is in {given or unstated}, and the model takes {wanted or unstated}")
    return Reading(value, unit)


def _number(value: object) -> float | None:
    """The value as a number, or None. Some servers put a decimal in quotes."""
    if not isinstance(value, (int, float, str)) or isinstance(value, bool):
        return None
    try:
        number = float(value)
    except (ValueError, OverflowError):
        return None
    return number if abs(number) <= MAX_MAGNITUDE else None


@lru_cache(_CACHED_UNITS)
def _unit(system: str, code: str, shown: str) -> tuple[str, str | None]:
    """The unit's code if it is UCUM's, or else the unit as displayed; and any D-dimer's scale in either."""
    is_ucum = code_system_url(system) in (UCUM, "")
    # Some servers code an eGFR as plain mL/min, and keep the rest for the display.
    is_cut = is_per_body_surface(shown) and not is_per_body_surface(code)
    unit = code.strip() if code.strip() and is_ucum and not is_cut else shown.strip()
    return unit, d_dimer_scale(f"{unit} {shown}")
