"""A variable's FHIR binding as the fields of a form, and back."""

from collections.abc import Mapping
from typing import Any

from app.web.forms import lines_of, number_of, pairs_of, pairs_text
from bedside.data import MEASUREMENT_CODES, FhirBinding, number_text

# The sources besides the built-in measurements, which go by their names.
SOURCES = {
    "age": "Age",
    "sex": "Sex",
    "birth_sex": "Sex at birth",
    "observation": "An observation, by its codes",
    "condition": "A condition, by its codes",
    "medication": "A medication, by its codes",
    "administration": "A dose given, by its medication’s codes",
    "procedure": "A procedure, by its codes",
    "encounter": "An encounter, by its class or type",
}
_CODED = ("observation", "condition", "medication", "administration", "procedure", "encounter")
_NO_LIMIT = "none"
PARTS = (
    *("source", "codes", "max_age_days", "values", "present", "absent", "include_resolved"),
    *("panel", "molar_mass", "valence"),
)


def binding_cells(binding: FhirBinding | None) -> dict[str, str]:
    if binding is None:
        return dict.fromkeys(PARTS, "")
    source = next((source for source in _CODED if getattr(binding, source)), str(binding.patient))
    codes = getattr(binding, source, ())
    known = next(
        (name for name, own in MEASUREMENT_CODES.items() if set(own) == set(binding.observation)), None
    )
    is_lifted = binding.observation and "max_age_days" in binding.model_fields_set
    return {
        "source": known or source,
        "codes": "" if known else "\n".join(codes),
        "max_age_days": str(binding.max_age_days or (_NO_LIMIT if is_lifted else "")),
        "values": pairs_text(binding.values),
        "present": binding.present or "",
        "absent": binding.absent or "",
        "include_resolved": "on" if binding.include_resolved else "",
        "panel": "\n".join(binding.panel),
        "molar_mass": number_text(binding.molar_mass) if binding.molar_mass else "",
        "valence": str(binding.valence or ""),
    }


def binding_of(cells: Mapping[str, str]) -> FhirBinding | None:
    """The binding that the form states, or None. Fields that the page hides for its source are not read."""
    source = cells["source"]
    if not source:
        return None
    fields: dict[str, Any]
    if source in MEASUREMENT_CODES:
        source, fields = "observation", {"observation": MEASUREMENT_CODES[source]}
    elif source in _CODED:
        # With no code, the binding's own check says how to write one.
        fields = {source: lines_of(cells["codes"]) or [""]}
    else:
        fields = {"patient": source}
    if source in ("observation", "sex", "birth_sex"):
        fields["values"] = pairs_of(cells["values"], "values")
    if source in ("observation", "condition") and (days := cells["max_age_days"]):
        fields["max_age_days"] = None if days.lower() == _NO_LIMIT else number_of(days, "max_age_days")
    if source == "observation":
        fields["panel"] = lines_of(cells["panel"])
        fields |= {part: number_of(cells[part], part) for part in ("molar_mass", "valence")}
    if source in ("condition", "medication"):
        fields |= {part: cells[part] or None for part in ("present", "absent")}
        fields["include_resolved"] = source == "condition" and bool(cells["include_resolved"])
    return FhirBinding.model_validate(fields)
