"""The unit that an implausible number may have been measured in."""

import re
from contextlib import suppress

from bedside.data.analytes import ANALYTES, MEASUREMENT_CODES, Analyte
from bedside.data.bound import bound_analyte
from bedside.data.schema import Variable
from bedside.data.units import Conversion, canonical_unit, unit_conversion
from bedside.errors import BadInput

# Units that are mistaken for each other, the commonest first.
_FAMILIES = [
    family.split()
    for family in (
        "mmol/L mg/dL umol/L g/L g/dL mg/L meq/L ug/dL ng/mL ng/L ug/L pg/mL",
        "mm[Hg] kPa cm[Hg]",
        "Cel [degF]",
        "kg [lb_av] g",
        "cm m [in_i] mm",
        "a mo wk d h",
        "mL L",
        "10*9/L 10*3/uL /uL",
        "% mmol/mol",
    )
]


def other_units(variable: Variable) -> dict[str, Conversion]:
    """The conversion to the variable's unit from each unit that it is mistaken for, the commonest first."""
    if not variable.unit:
        return {}
    own = canonical_unit(variable.unit)
    family = next((family for family in _FAMILIES if own in family), [])
    analyte = _analyte(variable)
    found: dict[str, Conversion] = {}
    for unit in family:
        factors = unit_conversion(unit, own, analyte)
        # Two names for one scale, such as ng/mL and µg/L, make one hint.
        if factors and factors.of(1) not in (1, *(other.of(1) for other in found.values())):
            found[unit] = factors
    return found


def _analyte(variable: Variable) -> Analyte:
    """The substance that the variable is bound to, or else named after. A name is enough for a hint."""
    if variable.fhir:
        with suppress(BadInput):
            return bound_analyte(variable, variable.fhir)
    words = _words(f"{variable.name} {variable.title}")
    named = {
        substance: ANALYTES.get(codes[0], Analyte())
        for name, codes in MEASUREMENT_CODES.items()
        if (substance := _words(re.split("[,(]", name)[0])) <= words
    }
    # "Urea nitrogen" is not urea.
    return named[max(named, key=len)] if named else Analyte()


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z0-9]+", text.lower()))
