"""From timed events and formulas to the values of variables. It knows nothing of files or of FHIR."""

from bedside.events.arrays import NEVER, Channel, EventColumns, Events, Moments, Places, Zones, sorted_events
from bedside.events.computing import Computed, Derivation, compute
from bedside.events.definitions import Definitions
from bedside.events.drafts import draft_entries
from bedside.events.findings import event_findings
from bedside.events.listed import (
    SEVERAL_SUBJECTS,
    STAY_AFTER_PREDICTION,
    Event,
    Instant,
    as_datetime,
    check_event_count,
    microseconds,
    patient_events,
    tidy_value,
)
from bedside.events.patients import CheckedPatient, Completed, PatientReader
from bedside.events.rules import target_unit, window_reach
from bedside.events.survey import settled_entries
from bedside.events.values import Values
from bedside.events.wording import definition_text

__all__ = [
    "NEVER",
    "SEVERAL_SUBJECTS",
    "STAY_AFTER_PREDICTION",
    "Channel",
    "CheckedPatient",
    "Completed",
    "Computed",
    "Definitions",
    "Derivation",
    "Event",
    "EventColumns",
    "Events",
    "Instant",
    "Moments",
    "PatientReader",
    "Places",
    "Values",
    "Zones",
    "as_datetime",
    "check_event_count",
    "compute",
    "definition_text",
    "draft_entries",
    "event_findings",
    "microseconds",
    "patient_events",
    "settled_entries",
    "sorted_events",
    "target_unit",
    "tidy_value",
    "window_reach",
]
