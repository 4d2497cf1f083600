"""How a cohort is read, as the fields of a form, and back."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from app.web import binding_form
from app.web.forms import Form, marks_of, number_of, pairs_of, pairs_text
from bedside.data import (
    CohortReport,
    Dictionary,
    NameLookup,
    Outcome,
    OutcomeEntry,
    VariableEntry,
    VariableReport,
    level_key,
    number_text,
)
from bedside.errors import BadInput, Fault
from bedside.tables import CohortReading

_COLUMN = "column:"
_OUTCOME = "outcome:"
_LEVELS = f"{_OUTCOME}levels"
_OWN_PARTS = ("label", "kind", "unit", "min", "max", "missing", "levels", "decimal", "blank_is_finding")


def study(form: Form) -> dict[str, object]:
    """The fields of a `CohortReading` that the upload page and the editor share."""
    horizons = [number_of(text, "horizon") for text in re.split(r"[;\s]+|,\s+", form.text("horizon")) if text]
    stated = {name: form.text(name) for name in ("event", "group", "time", "censored")}
    return stated | {"no_group": bool(form.text("no_group")), "horizons": horizons}


def column_of(field: str) -> str | None:
    """The column that a field of the editor is about."""
    return field.removeprefix(_COLUMN).rpartition(":")[0] if field.startswith(_COLUMN) else None


class DictionaryForm:
    """Only what was changed is written, so all that was inferred, or is on another page, stays."""

    def __init__(self, reading: CohortReading, report: CohortReport, outcome: Outcome) -> None:
        self._reading = reading
        self._outcome = outcome
        self.variables = {variable["name"]: variable for variable in report["variables"]}
        # The dictionary may spell a name otherwise than the file does.
        columns = [*self.variables, outcome.name]
        names = NameLookup(columns)
        self._keys = {
            columns[place]: key
            for key in reading.dictionary.variables
            if (place := names.find(key)) is not None
        }
        # A class is sent as its code in the file, which stays right when the class is renamed.
        codes = {name: code for code, name in reversed(outcome.aliases.items())}
        self.classes = {codes.get(name, name): name for name in outcome.statuses}

    def stored(self, columns: Iterable[str]) -> dict[str, str]:
        """The fields for the outcome and these columns, as they stand."""
        reading = self._reading
        outcome = self._outcome
        fields = {_OUTCOME + part: _text(value) for part, value in reading.dictionary.outcome}
        fields[_LEVELS] = _levels_text(self._entry(outcome.name), self.classes)
        codes = {name: code for code, name in self.classes.items()}
        fields |= {
            "event": codes[outcome.event] if reading.event else "",
            "censored": codes[outcome.statuses[-1]] if reading.censored else "",
            "time": getattr(outcome, "time", ""),
            "horizon": "; ".join(map(number_text, reading.horizons)),
            "group": self._spelt(reading.group),
            "no_group": _text(reading.no_group),
        }
        for name in columns:
            if variable := self.variables.get(name):
                fields |= {f"{_COLUMN}{name}:{part}": text for part, text in self._cells(variable).items()}
        return fields

    def edits(self, form: Form) -> dict[str, str]:
        """The form's fields that differ from what is stored."""
        stored = self.stored(set(filter(None, map(column_of, form.values))))
        return {
            field: form.text(field)
            for field, text in stored.items()
            if field in form.values and form.text(field) != text.strip()
        }

    def corrected(self, form: Form) -> CohortReading:
        """The cohort's reading with the form's changes. Faults are left on the form."""
        earlier = self._reading.dictionary
        edits = self.edits(form)
        outcome = earlier.outcome
        entries = dict(earlier.variables)
        changes: dict[str, dict[str, str]] = {}
        for field, text in edits.items():
            if name := self._outcome.name if field == _LEVELS else column_of(field):
                changes.setdefault(name, {})[field.rpartition(":")[2]] = text
        for name, cells in changes.items():
            with form.catching(_OUTCOME if name == self._outcome.name else f"{_COLUMN}{name}:"):
                entries[self._keys.get(name, name)] = self._changed(name, cells)
        with form.catching(_OUTCOME):
            parts = {
                part: edits[_OUTCOME + part] for part in OutcomeEntry.model_fields if _OUTCOME + part in edits
            }
            outcome = OutcomeEntry.model_validate(
                dict(outcome) | {part: _value(part, text) for part, text in parts.items()}
            )
        with form.catching():
            return CohortReading.of(
                outcome=self._reading.outcome,
                options=self._reading.options,
                dictionary=Dictionary(outcome=outcome, variables=entries),
                **study(Form(self.stored(()) | edits)),
            )
        return self._reading

    def placed(self, error: BadInput) -> BadInput:
        """The reader's faults, each under the editor's field for it."""
        return BadInput.of(
            [Fault(self._field_for(field or ""), message) for field, message, _ in error.faults]
        )

    def _field_for(self, place: str) -> str:
        if place.startswith("dictionary.outcome."):
            return _OUTCOME + place.rpartition(".")[2]
        if place.startswith("dictionary.variables."):
            name, _, part = place.removeprefix("dictionary.variables.").rpartition(".")
            return (
                _LEVELS
                if name == self._outcome.name
                else f"{_COLUMN}{name}:{'source' if part == 'fhir' else part}"
            )
        return (
            f"{_COLUMN}{place}:kind" if place in self.variables and place not in ("time", "group") else place
        )

    def _spelt(self, name: str | None) -> str:
        place = NameLookup(list(self.variables)).find(name) if name else None
        return "" if place is None else list(self.variables)[place]

    def _entry(self, name: str) -> VariableEntry:
        return self._reading.dictionary.variables.get(self._keys.get(name, name), VariableEntry())

    def _cells(self, variable: VariableReport) -> dict[str, str]:
        entry = self._entry(variable["name"])
        cells = {part: _text(getattr(entry, part)) for part in _OWN_PARTS if part != "levels"}
        cells["kind"] = "code" if variable.get("exact") else variable["kind"]
        cells["levels"] = _levels_text(entry, variable.get("levels", ()))
        return cells | binding_form.binding_cells(entry.fhir)

    def _changed(self, name: str, cells: Mapping[str, str]) -> VariableEntry:
        entry = self._entry(name)
        fields = dict(entry) | {
            part: _value(part, text) for part, text in cells.items() if part in _OWN_PARTS
        }
        if not cells.keys().isdisjoint(binding_form.PARTS):
            fields["fhir"] = _binding(binding_form.binding_cells(entry.fhir) | dict(cells))
        if fields["min"] is not None and fields["max"] is not None and fields["min"] > fields["max"]:
            raise BadInput(f"The lowest value of {name} is above its highest.", "min")
        if fields["levels"] and fields["kind"] == "number":
            raise BadInput(
                f"A number has no levels. Make {name} a category, or clear its levels' names.", "levels"
            )
        return VariableEntry.model_validate(fields)


def _binding(cells: Mapping[str, str]) -> object:
    checked = Form()
    with checked.catching():
        return binding_form.binding_of(cells)
    places = {"": "values", "patient": "source"}
    raise BadInput.of(
        [
            Fault(field if field in binding_form.PARTS else places.get(field, "codes"), message)
            for field, message in checked.faults.items()
        ]
    )


def _levels_text(entry: VariableEntry, levels: Iterable[str]) -> str:
    """The names given so far, then a line to fill in for each other level."""
    named = {level_key(text) for pair in entry.levels.items() for text in pair}
    return pairs_text(entry.levels | {level: "" for level in levels if level_key(level) not in named})


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else ""
    if isinstance(value, tuple):
        return "; ".join(value)
    return number_text(value) if isinstance(value, float) else "" if value is None else str(value)


def _value(part: str, text: str) -> Any:
    match part:
        case "missing":
            return marks_of(text)
        case "levels":
            return pairs_of(text, part)
        case "blank_is_finding":
            return bool(text)
        case "prevalence" if text.endswith("%"):
            return (number_of(text.removesuffix("%"), part) or 0) / 100
        case "min" | "max" | "prevalence" | "horizon_days":
            return number_of(text, part)
    return text or None
