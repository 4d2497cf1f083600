"""From timed events and formulas to the values of variables. It knows nothing of files or of FHIR."""

from bedside.events.arrays import NEVER, Channel, EventColumns, Events, Moments, Places, Zones, sorted_events
from bedside.events.listed import STAY_AFTER_PREDICTION, tidy_value

__all__ = [
    "NEVER",
    "STAY_AFTER_PREDICTION",
    "Channel",
    "EventColumns",
    "Events",
    "Moments",
    "Places",
    "Zones",
    "sorted_events",
    "tidy_value",
]
