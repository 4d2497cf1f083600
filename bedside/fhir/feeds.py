"""The variables that events give, as a FHIR record feeds them."""

from collections.abc import Iterable
from typing import NamedTuple

from bedside.data import (
    BLOOD_PRESSURE_CODES,
    BLOOD_PRESSURE_PANELS,
    D_DIMER_SCALES,
    TAKES_OF_OCCURRENCE,
    CodeSet,
    Description,
    FhirBinding,
    Take,
    Variable,
    d_dimer_scale,
    find_level,
    normalise_code,
    observation_codes,
)
from bedside.events import target_unit, window_reach
from bedside.kernels.window_terms import NO_LIMIT, NO_TIME

# The type of resource that each of a binding's sources is searched as.
RESOURCE_TYPES = {
    "observation": "Observation",
    "condition": "Condition",
    "medication": "MedicationRequest",
    "procedure": "Procedure",
    "encounter": "Encounter",
    "administration": "MedicationAdministration",
}


class Moment(NamedTuple):
    """A time of prediction and the start of its stay, as the arrays of events hold them."""

    time: int
    stay_start: int = NO_TIME


class Feed:
    """One variable's definition, with what reading a resource for it needs.

    With a binding, it takes the resources of one type. With only `codes`, it takes those of any.
    """

    def __init__(self, name: str, entry: Description) -> None:
        binding = entry.fhir
        self.name = name
        self.entry = entry
        self.take: Take = entry.take or "last"
        self.kind = RESOURCE_TYPES[binding.source] if binding else ""
        written = binding.codes if binding else [code for code in entry.codes if "|" in code]
        self.codes = CodeSet(written)
        self.unit = target_unit(entry)
        self.d_dimer_scale = d_dimer_scale(self.unit or "") or scale_of_tests(map(normalise_code, written))
        self.levels = {
            normalise_code(code): (find_level(entry, level) if isinstance(entry, Variable) else None) or level
            for code, level in (binding.values if binding else {}).items()
        }
        is_measured = entry.kind == "number" or (entry.kind is None and bool(self.unit))
        self.needs_number = is_measured and self.take not in TAKES_OF_OCCURRENCE
        self._reach = window_reach(entry)
        self.has_window = entry.within == "stay" or self._reach != NO_LIMIT

    def since(self, moment: Moment) -> int:
        """The earliest time in its window."""
        start = moment.time - self._reach
        return max(start, moment.stay_start) if self.entry.within == "stay" else start


def scale_of_tests(tests: Iterable[str]) -> str | None:
    """The one scale, FEU or DDU, that some codes of a D-dimer state."""
    scales = {D_DIMER_SCALES[code] for code in tests if code in D_DIMER_SCALES}
    return scales.pop() if len(scales) == 1 else None


def panel_codes(binding: FhirBinding) -> list[str]:
    """The codes of the Observations that may hold a binding's value as a component."""
    is_pressure = any(code in BLOOD_PRESSURE_CODES for code in observation_codes(binding))
    return [*binding.panel, *(BLOOD_PRESSURE_PANELS if is_pressure else ())]
