"""A variable's definition as the fields of a form, and back."""

import re
from collections.abc import Mapping

from app.web.forms import Form, lines_of
from bedside.data import TAKES_OF_OCCURRENCE, FhirBinding, StandardColumn, Take, VariableEntry, quote
from bedside.errors import BadInput

TAKES: dict[Take, str] = {
    "last": "The latest value",
    "first": "The first value",
    "min": "The lowest",
    "max": "The highest",
    "mean": "The mean",
    "sum": "The total",
    "change": "The change, from first to latest",
    "count": "How many there were",
    "any": "Whether there was any",
    "hours_since": "The hours since the latest",
}
WINDOWS = {
    "6h": "The past 6 hours",
    "24h": "The past 24 hours",
    "7d": "The past 7 days",
    "30d": "The past 30 days",
    "1a": "The past year",
    "stay": "Since the stay began",
    "ever": "The whole record",
}
STANDARD_COLUMNS: dict[StandardColumn, str] = {
    "subject_id": "Patient’s id, in both files",
    "prediction_time": "Time of prediction, in the table",
    "stay_start": "Start of the stay, in the table",
    "time": "When an event happened",
    "code": "An event’s code",
    "numeric_value": "An event’s number",
    "text_value": "An event’s text",
    "unit": "An event’s unit",
    "known_at": "When an event reached the record",
}
RENAMED = "renamed:"
# `codes` is the binding's field.
EVENT_CODES = "event_codes"
# One code picked from the list, which joins the others when the form is sent.
PICKED_CODE = "picked_code"

_SPOKEN_WINDOW = re.compile(r"([\d.]+) ?(hour|hr|day|week|w|month|year|yr|y)s?")
_UNITS = {"h": "h", "d": "d", "w": "wk", "m": "mo", "y": "a"}


def renamed_columns(form: Form) -> dict[StandardColumn, str]:
    """The files' own names for standard columns, as the form gives them."""
    return {name: own for name in STANDARD_COLUMNS if (own := form.text(RENAMED + name))}


def definition_cells(entry: VariableEntry) -> dict[str, str]:
    return {
        EVENT_CODES: "\n".join(entry.codes),
        "take": entry.take or "",
        "within": entry.within or "",
        "formula": entry.formula or "",
        "required": "on" if entry.required else "",
    }


def definition_fields(cells: Mapping[str, str]) -> dict[str, object]:
    """The fields of an entry that these cells state. Any cell may be absent."""
    fields: dict[str, object] = {part: cells[part] or None for part in ("take", "formula") if part in cells}
    if EVENT_CODES in cells:
        fields["codes"] = list(dict.fromkeys(lines_of(cells[EVENT_CODES])))
    if "within" in cells:
        fields["within"] = _window(cells["within"].lower()) or None
    if "required" in cells:
        fields["required"] = bool(cells["required"])
    return fields


def _window(text: str) -> str:
    """A window as a dictionary writes it, also from words such as "24 hours"."""
    spoken = _SPOKEN_WINDOW.fullmatch(text)
    return spoken[1] + _UNITS[spoken[2][0]] if spoken else text


def check_definition(name: str, fields: Mapping[str, object], is_column: bool, has_events: bool) -> None:
    """Refuse parts that disagree, in the form's words and under the field that would put it right."""
    binding = fields["fhir"] if isinstance(fields["fhir"], FhirBinding) else None
    take = fields["take"]
    if fields["formula"]:
        if fields["codes"] or take or fields["within"] or binding:
            raise BadInput(
                f"With a formula, {quote(name)} comes from other variables alone. Clear either the formula, "
                "or its codes, what it takes, its window and how it is read from the EHR.",
                "formula",
            )
    elif not (is_column or fields["codes"] or (binding and binding.codes)):
        if has_events:
            raise BadInput(f"Give {quote(name)} some codes or a formula, or remove it.", EVENT_CODES)
        raise BadInput(f"Give {quote(name)} a formula, or remove it.", "formula")
    elif binding and (binding.procedure or binding.encounter) and take not in TAKES_OF_OCCURRENCE:
        raise BadInput(
            f"A procedure or an encounter has no value. For {quote(name)}, take how many there were, "
            "whether there was any, or the hours since the latest.",
            "take",
        )
    elif binding and binding.administration and not take:
        raise BadInput(f"Say what {quote(name)} takes of the doses, such as their total.", "take")
    elif take not in (None, "last") and not fields["within"]:
        raise BadInput(f"Say how far back {quote(name)} looks, such as 24h, stay or ever.", "within")
