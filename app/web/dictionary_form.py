"""How a cohort is read, as the fields of a form, and back."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from app.web import binding_form
from app.web.forms import Form, horizons_of, lines_of, marks_of, marks_text, number_of, pairs_of, pairs_text
from bedside.data import (
    CohortReport,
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
_OUTCOME_PARTS = ("label", "population", "missing", "prevalence", "time_unit", "untimed")
_OWN_PARTS = (
    "label",
    "kind",
    "unit",
    "min",
    "max",
    "missing",
    "levels",
    "decimal",
    "blank_is_finding",
    "direction",
    "order",
)


def study(form: Form) -> dict[str, object]:
    """The fields of a `CohortReading` that the upload page and the editor share."""
    horizons = horizons_of(form.text("horizon"))
    stated = {name: form.text(name) for name in ("event", "group", "time")}
    censored = [status for status in map(str.strip, form.text("censored").split(";")) if status]
    return stated | {"censored": censored, "no_group": bool(form.text("no_group")), "horizons": horizons}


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
        # The table has a follow-up time, or looks as if it has.
        self.has_follow_up = (
            "follow_up" in report or reading.dictionary.outcome.untimed or _looks_timed(report)
        )
        # A class is sent as its code in the file, which stays right when the class is renamed.
        codes = {name: code for code, name in reversed(outcome.aliases.items())}
        self.classes = {codes.get(name, name): name for name in outcome.statuses}

    def stored(self, columns: Iterable[str]) -> dict[str, str]:
        """The fields for the outcome and these columns, as they stand."""
        reading = self._reading
        outcome = self._outcome
        entry = reading.dictionary.outcome
        fields = {_OUTCOME + part: _text(getattr(entry, part)) for part in _OUTCOME_PARTS}
        fields[_LEVELS] = _levels_text(self._entry(outcome.name), self.classes)
        codes = {name: code for code, name in self.classes.items()}
        fields |= {
            "event": codes[outcome.event] if reading.event or (entry.event and not entry.unsure) else "",
            "censored": "; ".join(reading.censored_statuses or (() if entry.unsure else entry.censored)),
            "time": getattr(outcome, "time", ""),
            # One box holds the horizon, whether or not there is a time column.
            "horizon": "; ".join(map(number_text, reading.horizons)) or _text(entry.horizon_days),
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
            parts = {part: edits[_OUTCOME + part] for part in _OUTCOME_PARTS if _OUTCOME + part in edits}
            outcome = OutcomeEntry.model_validate(
                dict(outcome) | {part: _value(part, text) for part, text in parts.items()}
            )
        with form.catching():
            sent = Form(self.stored(()) | edits)
            stated = study(sent)
            if not sent.text("time"):
                stated["horizons"] = ()
            outcome = outcome.model_copy(update=self._replaced(sent, edits))
            dictionary = earlier.model_copy(update={"outcome": outcome, "variables": entries})
            return CohortReading.of(**dict(self._reading) | stated | {"dictionary": dictionary})
        return self._reading

    def _replaced(self, form: Form, edits: Mapping[str, str]) -> dict[str, object]:
        """The parts of the outcome's entry that the edited choices take the place of."""
        parts: dict[str, object] = {}
        if "event" in edits:
            parts["event"] = None
        if "censored" in edits:
            parts["censored"] = ()
        if form.text("time"):
            parts["untimed"] = False
        if "time" in edits or "horizon" in edits:
            parts["horizon_days"] = None if form.text("time") else self._fixed_horizon(form)
        return parts

    def _fixed_horizon(self, form: Form) -> int | None:
        """The days for which every patient was followed, from a form with no time column."""
        if not (horizons := horizons_of(form.text("horizon"))):
            return None
        if len(horizons) > 1 or (self.has_follow_up and not form.text(f"{_OUTCOME}untimed")):
            raise BadInput(
                "Give the column that says how long each patient was followed. Without it, the risk is over "
                "all of the follow-up, and not within the horizon.",
                "time",
            )
        try:
            return OutcomeEntry.model_validate({"horizon_days": horizons[0]}).horizon_days
        except ValidationError:
            raise BadInput("With no time column, give the horizon in whole days.", "horizon") from None

    def placed(self, error: BadInput) -> BadInput:
        """The reader's faults, each under the editor's field for it."""
        return BadInput.of(
            [Fault(self._field_for(field or ""), message) for field, message, _ in error.faults]
        )

    def _field_for(self, place: str) -> str:
        if place == "dictionary.outcome.horizon_days":
            return "horizon"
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
        cells["order"] = "\n".join(entry.order)
        cells["levels"] = _levels_text(entry, variable.get("levels", ()))
        return cells | binding_form.binding_cells(entry.fhir)

    def _changed(self, name: str, cells: Mapping[str, str]) -> VariableEntry:
        entry = self._entry(name)
        fields = dict(entry) | {
            part: _value(part, text) for part, text in cells.items() if part in _OWN_PARTS
        }
        if "kind" in cells:
            fields["unsure"] = False
        if not cells.keys().isdisjoint(binding_form.PARTS):
            fields["fhir"] = _binding(binding_form.binding_cells(entry.fhir) | dict(cells))
        if fields["min"] is not None and fields["max"] is not None and fields["min"] > fields["max"]:
            raise BadInput(f"The lowest value of {name} is above its highest.", "min")
        if fields["levels"] and fields["kind"] == "number":
            raise BadInput(
                f"A number has no levels. Make {name} a category, or clear its levels' names.", "levels"
            )
        return VariableEntry.model_validate(fields)


def _looks_timed(report: CohortReport) -> bool:
    """Whether a finding or a question says that a column may be a follow-up time."""
    remarks = [*report["findings"], *report.get("questions", [])]
    return any(each["kind"] in ("follow_up", "untimed") for each in remarks)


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
        return marks_text(value)
    return number_text(value) if isinstance(value, float) else "" if value is None else str(value)


def _value(part: str, text: str) -> Any:
    match part:
        case "missing":
            return marks_of(text, part)
        case "order":
            return lines_of(text)
        case "levels":
            return pairs_of(text, part)
        case "blank_is_finding" | "untimed":
            return bool(text)
        case "prevalence" if text.endswith("%"):
            return (number_of(text.removesuffix("%"), part) or 0) / 100
        case "min" | "max" | "prevalence":
            return number_of(text, part)
    return text or None
