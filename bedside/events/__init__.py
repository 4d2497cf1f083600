"""From timed events and formulas to the values of variables. It knows nothing of files or of FHIR."""

from bedside.events.arrays import NEVER, Channel, EventColumns, Events, Moments, Places, Zones, sorted_events
from bedside.events.computing import compute
from bedside.events.definitions import Definitions
from bedside.events.listed import STAY_AFTER_PREDICTION, patient_events, tidy_value

__all__ = [
    "NEVER",
    "STAY_AFTER_PREDICTION",
    "Channel",
    "Definitions",
    "EventColumns",
    "Events",
    "Moments",
    "Places",
    "Zones",
    "compute",
    "patient_events",
    "sorted_events",
    "tidy_value",
]
