"""Telling a stray reading among a patient's events from a slip of unit, which moves them all."""

from collections.abc import Mapping

import numpy as np

from bedside.data import Description, Flags, Floats, VariableCheck
from bedside.events.computing import Computed

# These give a value on the scale of the events themselves.
_ONE_READING = (None, "last", "first")
_READINGS = (*_ONE_READING, "min", "max", "mean")


def is_stray(name: str, checks: Mapping[str, VariableCheck], computed: Computed) -> Flags:
    """The rows in which a far value of this variable is not put down to a wrong unit.

    A record holds artefacts, such as a pressure of 0 from a loose line, and the model learnt from such
    records. So a value passes if another variable of the same events is ordinary, or if it is 0, which is
    the same in any unit. That 0, and any single reading, must lie among the cohort's readings.
    """
    check = checks[name]
    variable = check.variable
    numbers = computed.derived[name].numbers
    has_ordinary = np.zeros(len(numbers), np.bool_)
    if not variable.is_from_events or variable.take not in (*_READINGS, "change"):
        return has_ordinary
    is_seen = has_ordinary.copy()
    for other, values in computed.derived.items():
        own = checks[other].variable
        if own.range and own.take in _READINGS and _source(own) == _source(variable):
            # A lowest value's own range may reach 0, and would then vouch for any smaller unit.
            ordinary = (checks[other] if variable.take == "change" else check).ordinary
            has_ordinary |= _within(values.numbers, ordinary)
            is_seen |= _within(numbers, own.range)
    if variable.take in _ONE_READING:
        # The unit may have changed with this very result.
        has_ordinary &= is_seen
    strays: Flags = has_ordinary | (is_seen & (numbers == 0))
    return strays


def _within(numbers: Floats, bounds: tuple[float, float]) -> Flags:
    return (numbers >= bounds[0]) & (numbers <= bounds[1])


def _source(variable: Description) -> tuple[object, ...]:
    return set(variable.codes or (variable.fhir.codes if variable.fhir else ())), variable.unit
