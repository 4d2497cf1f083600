"""Converting between UCUM units.

The library takes about a second to load, so nothing that can be settled without it waits for it.
"""

import re
import threading
from collections import Counter
from functools import cache, lru_cache
from math import isclose, isfinite
from typing import Any, NamedTuple

from bedside.fhir.analytes import Analyte

# What people and servers write in place of each UCUM code, in any case.
_WRITTEN = {
    "mm[Hg]": ["mmHg", "mm Hg"],
    "cm[H2O]": ["cmH2O"],
    "/min": ["bpm", "beats/min", "beats/minute", "breaths/min", "breaths/minute", "1/min"],
    "Cel": ["°C", "degC", "C"],
    "[degF]": ["°F", "degF", "F"],
    "[lb_av]": ["lb", "lbs"],
    "[oz_av]": ["oz"],
    "[in_i]": ["in"],
    "[pH]": ["pH"],
    "kg": [],
    "cm": [],
    "%": [],
    "kg/m2": ["kg/m^2", "kg/m²"],
    "mg/dL": [],
    "g/dL": [],
    "mmol/L": [],
    "umol/L": [],
    "meq/L": [],
    "U/L": ["IU/L"],
    "mU/L": ["mIU/L", "uIU/mL"],
    "/uL": ["cells/uL", "cells/mm3"],
    "10*3/uL": ["K/uL", "x10E3/uL", "x10^3/uL"],
    "10*9/L": ["x10E9/L", "x10^9/L"],
    "mL/min": ["mL/min/1.73m2", "mL/min/1.73 m2", "mL/min/1.73m²"],
}
_CODES = {spelling.lower(): code for code, spellings in _WRITTEN.items() for spelling in (code, *spellings)}
_CODES |= {word + s: code for word, code in [("year", "a"), ("yr", "a"), ("month", "mo")] for s in ("", "s")}
_CODES |= {word + s: code for word, code in [("week", "wk"), ("day", "d")] for s in ("", "s")}

_LONGEST = 64
_HUGE_POWER = re.compile(r"[^\d./(][+-]?\d{3}")
_PURE_NUMBERS = {"_10", "percent", "ppm", "ppth", "ppb", "pptr"}
# The master equation that ties the NGSP scale (%) to the IFCC scale (mmol/mol).
_HBA1C_SLOPE, _HBA1C_INTERCEPT = 0.09148, 2.152

_library_lock = threading.RLock()


class Conversion(NamedTuple):
    scale: float = 1
    offset: float = 0

    def of(self, value: float) -> float:
        if self == (1, 0):
            return value
        # Without rounding, 98.6 °F would fall on the wrong side of a cut at 37 °C.
        return float(f"{value * self.scale + self.offset:.10g}")


def canonical(unit: str) -> str:
    """The UCUM code that is meant, without its annotations. A bare number or score is `1`."""
    unit = unit.strip().replace("µ", "u").replace("μ", "u")
    # Laboratories use the two interchangeably, though UCUM keeps them apart.
    unit = re.sub(r"\[[Ii]U\]", "U", unit)
    unit = re.sub(r"/\{[^{}]*\}|\{[^{}]*\}", "", unit) or "1"
    return _CODES.get(unit.lower(), unit)


def is_unit(unit: str) -> bool:
    code = canonical(unit)
    if code == "1" or code in _WRITTEN:
        return True
    from ucumvert import InvalidUcumError, parse_ucum

    try:
        return len(code) <= _LONGEST and bool(parse_ucum(code))
    except InvalidUcumError:
        return False


def conversion(source: str, target: str, analyte: Analyte) -> Conversion | None:
    """None if a unit is not known, or the two do not measure the same thing."""
    # UCUM ignores annotations, but D-dimer's two differ twofold.
    if len(source) > _LONGEST or len(set(re.findall("FEU|DDU", f"{source} {target}".upper()))) > 1:
        return None
    # An annotation alone, such as {percent}, does not say what scale a number is on.
    has_scale = not any(re.fullmatch(r"\{[^{}]*\}", unit) for unit in (source, target))
    source, target = canonical(source), canonical(target)
    if source == target:
        return Conversion()
    if analyte.is_hba1c and (source, target) == ("mmol/mol", "%"):
        return Conversion(_HBA1C_SLOPE, _HBA1C_INTERCEPT)
    if analyte.is_hba1c and (source, target) == ("%", "mmol/mol"):
        return Conversion(1 / _HBA1C_SLOPE, -_HBA1C_INTERCEPT / _HBA1C_SLOPE)
    return _derive(source, target, analyte) if has_scale and not _HUGE_POWER.search(source) else None


def load_library() -> Any:
    with _library_lock:
        return _registry()


@cache
def _registry() -> Any:
    from ucumvert import PintUcumRegistry

    return PintUcumRegistry()


@lru_cache(1024)
def _derive(source: str, target: str, analyte: Analyte) -> Conversion | None:
    with _library_lock:
        registry = load_library()
        try:
            have, want = registry.from_ucum(source), registry.from_ucum(target)
            if (bridge := _bridge(have, want, analyte)) is None:
                return None
            at = [registry.Quantity(value * have.magnitude, have.units) for value in (0.0, 1.0, 1000.0)]
            # A temperature on an offset scale cannot be multiplied, even by one.
            zero, one, thousand = (
                float((amount if bridge == 1 else amount * bridge).m_as(want.units) / want.magnitude)
                for amount in at
            )
        except Exception:
            # The parser and the arithmetic share no kind of error, and any means the same to us.
            return None
    scale = (thousand - zero) / 1000
    is_linear = isfinite(scale) and scale > 0 and isclose(one - zero, scale, rel_tol=1e-6)
    return Conversion(scale, zero) if is_linear else None


def _bridge(have: Any, want: Any, analyte: Analyte) -> Any:
    """What to multiply by so that the library's own conversion is right, or None if nothing will do."""
    registry, ours, theirs = load_library(), _atoms(have), _atoms(want)
    # To the library every arbitrary unit is 1, an equivalent is a mole, and mmol/mol is the same as mg/g.
    if _arbitrary(ours) != _arbitrary(theirs):
        return None
    bridge = 1.0
    if charges := theirs["equivalents"] - ours["equivalents"]:
        if analyte.valence is None:
            return None
        bridge = float(analyte.valence) ** charges
    if have.dimensionality == want.dimensionality:
        return bridge if _counts_moles(ours) == _counts_moles(theirs) else None
    if analyte.molar_mass is None:
        return None
    moles = have.dimensionality["[substance]"] - want.dimensionality["[substance]"]
    return bridge * registry.Quantity(analyte.molar_mass, "g/mol") ** moles if moles else None


def _atoms(quantity: Any) -> Counter[str]:
    """The power of each unit, without its prefix."""
    atoms: Counter[str] = Counter()
    for name, power in quantity.unit_items():
        atoms[load_library().parse_unit_name(name)[0][1]] += power
    return atoms


def _arbitrary(atoms: Counter[str]) -> set[str]:
    return {atom for atom in atoms if not load_library().get_dimensionality(atom)} - _PURE_NUMBERS


def _counts_moles(atoms: Counter[str]) -> bool:
    return any("[substance]" in load_library().get_dimensionality(atom) for atom in atoms)
