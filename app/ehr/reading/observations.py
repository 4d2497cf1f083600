"""Reading Observations: the newest valid result decides, even when it cannot be used."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from app.ehr.reading.bundles import Entry
from app.ehr.reading.elements import codes, words
from app.ehr.reading.findings import Finding, Found, Unknown
from app.ehr.reading.times import AsOf
from app.http.elements import Element, child, children, text
from bedside.data import (
    D_DIMER_SCALES,
    MAX_MAGNITUDE,
    UCUM,
    BoundVariable,
    canonical_unit,
    clean_text,
    code_system_url,
    counted,
    d_dimer_scale,
    find_level,
    is_per_body_surface,
    observation_codes,
    quote,
    unit_conversion,
)

# Between results of one time, a later status replaces an earlier.
_VALID = {"final": 0, "amended": 1, "corrected": 1}
_BARE = ("1", "[pH]")
# A quantity in a valueString. A comma could be either mark, and a digit after the number could be a range.
_QUANTITY = re.compile(r"(?P<comparator>[<>]=?)? ?(?P<value>-?(\d+\.?\d*|\.\d+))( ?(?P<unit>[^\d\s,.+-].*))?")
_MAX_TEXT_LENGTH = 200
_UNDATED = datetime.min.replace(tzinfo=UTC)


class Reading(NamedTuple):
    entry: Entry
    # The Observation, or the component that has the code.
    part: Element


def readings_by_code(
    observations: Iterable[Entry], variables: Iterable[BoundVariable]
) -> dict[str, list[Reading]]:
    found: dict[str, list[Reading]] = {
        code: [] for bound in variables for code in observation_codes(bound.binding)
    }
    for entry in observations:
        # One with a focus is about someone or something else, such as a fetus.
        if not entry.resource.get("focus"):
            for part in (entry.resource, *children(entry.resource, "component")):
                for code in codes(part, "code"):
                    if code in found:
                        found[code].append(Reading(entry, part))
    return found


def read_observation(
    bound: BoundVariable, by_code: dict[str, list[Reading]], as_of: AsOf, is_dated: bool
) -> Finding:
    """A variable's value from the observations, or why it has none.

    `is_dated` says that older results than the look-back were not asked for.
    """
    readings = [reading for code in observation_codes(bound.binding) for reading in by_code[code]]
    valid = [reading for reading in readings if text(reading.entry.resource, "status") in _VALID]
    timed = [(_time(reading.entry.resource, as_of), reading) for reading in valid]
    past = [(time, reading) for time, reading in timed if time <= as_of.end]
    days = bound.binding.max_age_days
    too_old = f"no result in the past {counted(days, 'day')}" if days else "no result"
    if not past:
        nothing = too_old if is_dated else "no result"
        return Unknown("no result by that date" if valid else "no final result" if readings else nothing)
    newest = max(time for time, _ in past)
    reading = max((each for time, each in past if time == newest), key=lambda each: _rank(each, as_of))
    day = as_of.day_of(_written_time(reading.entry.resource))
    if days and newest < as_of.earlier(days):
        last = f"the last is dated {day}" if day else "one has no date"
        return Unknown(f"{too_old} ({last})")
    value = _value(bound, reading)
    return (
        value._replace(source=reading.entry)
        if isinstance(value, Unknown)
        else Found(value, reading.entry, day)
    )


def times_of(observations: Iterable[Entry], as_of: AsOf) -> list[datetime]:
    """The times of the observations that have one."""
    return [time for entry in observations if (time := as_of.instant(_written_time(entry.resource)))]


def _written_time(observation: Element) -> str:
    period = child(observation, "effectivePeriod")
    return (
        text(observation, "effectiveDateTime")
        or text(observation, "effectiveInstant")
        or text(period, "end")
        or text(period, "start")
        or text(observation, "issued")
    )


def _time(observation: Element, as_of: AsOf) -> datetime:
    return as_of.instant(_written_time(observation)) or _UNDATED


def _rank(reading: Reading, as_of: AsOf) -> tuple[int, datetime, bool, str]:
    """A sort key that settles ties without depending on the order of a Bundle."""
    observation = reading.entry.resource
    issued = as_of.instant(text(observation, "issued")) or _UNDATED
    values = [value for name, value in reading.part.items() if name.startswith("value")]
    return _VALID[observation["status"]], issued, bool(values), repr(values)


def _value(bound: BoundVariable, reading: Reading) -> float | str | Unknown:
    part = reading.part
    if part.get("modifierExtension") or reading.entry.resource.get("modifierExtension"):
        return Unknown("the newest result has a modifier that Bedside does not know")
    if part.get("dataAbsentReason"):
        return Unknown("the newest result is marked as absent")
    if quantity := child(part, "valueQuantity"):
        return _amount(bound, part, quantity)
    if "valueInteger" in part:
        return _amount(bound, part, {"value": part["valueInteger"]})
    if bound.variable.kind == "number":
        written = _QUANTITY.fullmatch(text(part, "valueString").strip()[:_MAX_TEXT_LENGTH])
        return (
            _amount(bound, part, written.groupdict())
            if written
            else Unknown("the newest result is not a quantity")
        )
    if isinstance(truth := part.get("valueBoolean"), bool):
        return str(truth).lower()
    return _level(bound, part)


def _level(bound: BoundVariable, part: Element) -> str | Unknown:
    coded = codes(part, "valueCodeableConcept")
    # A code is never compared with a level, since 1 means different things in different codings.
    names = [*words(part, "valueCodeableConcept", "display"), *words(part, "valueString", "display")]
    level = next((bound.levels[code] for code in coded if code in bound.levels), None)
    if level := level or find_level(bound.variable, *names):
        return level
    if not (coded or names):
        return Unknown("the newest result has no value")
    return Unknown(f"the model has no level for the newest result, {quote(clean_text((names or coded)[0]))}")


def _amount(bound: BoundVariable, part: Element, quantity: Element) -> float | Unknown:
    if (value := _number(quantity.get("value"))) is None:
        return Unknown("the newest result has no value")
    if comparator := quantity.get("comparator"):
        sign = comparator if comparator in ("<", "<=", ">=", ">") else "near"
        return Unknown(f"the newest result is only a bound ({sign} {value:g})")
    unit = _unit(quantity)
    target = bound.unit
    if not target:
        # Taken for a bare number, 45% would become 0.45.
        is_bare = canonical_unit(unit) in _BARE
        return value if is_bare else Unknown("the model's dictionary gives no unit to convert the result to")
    if not unit:
        return value if canonical_unit(target) in _BARE else Unknown("the newest result has no unit")
    if mismatch := _other_scale(bound, part, f"{unit} {text(quantity, 'unit')}"):
        return Unknown(mismatch)
    if factors := unit_conversion(unit, target, bound.analyte):
        return factors.of(value)
    return Unknown(
        f"the newest result is in {quote(clean_text(unit))}, which cannot be converted to {quote(target)}"
    )


def _other_scale(bound: BoundVariable, part: Element, written: str) -> str | None:
    """A D-dimer's scale may be in its unit's code, in the unit as displayed, or in the test's code."""

    def of_tests(tests: Iterable[str]) -> str | None:
        scales = {D_DIMER_SCALES[code] for code in tests if code in D_DIMER_SCALES}
        return scales.pop() if len(scales) == 1 else None

    given = d_dimer_scale(written) or of_tests(codes(part, "code"))
    wanted = d_dimer_scale(bound.unit or "") or of_tests(observation_codes(bound.binding))
    if given == wanted:
        return None
    unstated = "units that do not say FEU or DDU"
    return f"the newest result is in {given or unstated}, and the model takes {wanted or unstated}"


def _number(value: object) -> float | None:
    """The value as a number, or None. Some servers put a decimal in quotes."""
    if isinstance(value, (int, float, str)) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return number if abs(number := float(value)) <= MAX_MAGNITUDE else None
    return None


def _unit(quantity: Element) -> str:
    """The unit's code if it is UCUM's, and otherwise the unit as it is displayed."""
    is_ucum = code_system_url(text(quantity, "system")) in (UCUM, "")
    code, shown = (text(quantity, name).strip()[:_MAX_TEXT_LENGTH] for name in ("code", "unit"))
    # Some servers code an eGFR as plain mL/min, and keep the rest for the display.
    is_cut = is_per_body_surface(shown) and not is_per_body_surface(code)
    return code if code and is_ucum and not is_cut else shown
