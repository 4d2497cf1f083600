"""From timed events and formulas to the values of variables. It knows nothing of files or of FHIR."""

from bedside.events.arrays import NEVER, Channel, EventColumns, Events, Moments, Places, Zones, sorted_events
from bedside.events.computing import Computed, compute
from bedside.events.definitions import Definitions
from bedside.events.drafts import draft_entries
from bedside.events.findings import event_findings
from bedside.events.listed import (
    STAY_AFTER_PREDICTION,
    Event,
    Instant,
    as_datetime,
    patient_events,
    tidy_value,
)
from bedside.events.patients import CheckedPatient, Completed, PatientReader
from bedside.events.survey import settled_entries
from bedside.events.values import Values
from bedside.events.wording import definition_text

__all__ = [
    "NEVER",
    "STAY_AFTER_PREDICTION",
    "Channel",
    "CheckedPatient",
    "Completed",
    "Computed",
    "Definitions",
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
    "compute",
    "definition_text",
    "draft_entries",
    "event_findings",
    "patient_events",
    "settled_entries",
    "sorted_events",
    "tidy_value",
]
