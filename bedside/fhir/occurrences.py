"""What a procedure, a dose, an encounter, a diagnosis or a course of a drug was of, and when it happened."""

from collections.abc import Mapping
from typing import NamedTuple

from bedside.elements import Element, child, text
from bedside.fhir.bundles import Entry
from bedside.fhir.concepts import concepts
from bedside.fhir.conditions import NOT_CONFIRMED, is_in_doubt, is_void, start_of_condition
from bedside.fhir.encounters import UNDER_WAY
from bedside.fhir.lists import Item
from bedside.fhir.medications import (
    ENDED,
    ON_HOLD,
    UNDATED_STOP,
    drug_item,
    end_of_course,
    is_never_taken,
    recorded_time,
    start_of_course,
)

# The list that each type of resource is on, named by the type that is searched for it.
LISTS = {
    "Condition": "Condition",
    "MedicationRequest": "MedicationRequest",
    "MedicationStatement": "MedicationRequest",
    "MedicationAdministration": "MedicationAdministration",
    "Procedure": "Procedure",
    "Encounter": "Encounter",
}

_NOT_DONE = ("entered-in-error", "not-done", "preparation", "planned", "cancelled")
_BEGUN = ("on-hold", "finished", *ENDED, *UNDER_WAY)


class Occurrence(NamedTuple):
    """Its times are as they were written."""

    start: str
    # Empty if it took an instant, or has not ended.
    end: str = ""
    is_running: bool = False
    recorded: str = ""
    # Why it may not have happened at all.
    doubt: str = ""
    # Why it may have gone on for any time after its start.
    open_end: str = ""


def item_of(entry: Entry, products: Mapping[str, Element]) -> Item:
    """An entry of one of the `LISTS`, with its codes."""
    resource = entry.resource
    if entry.kind == "Encounter":
        return Item(entry, [{"coding": resource.get("class")}, *concepts(resource, "type")])
    if entry.kind.startswith("Medication"):
        return drug_item(entry, products)
    return Item(entry, concepts(resource, "code"))


def occurrence_of(entry: Entry) -> Occurrence | None:
    """When an entry of one of the `LISTS` happened, or None if it did not."""
    resource = entry.resource
    if entry.kind == "Condition":
        doubt = NOT_CONFIRMED if is_in_doubt(resource) else ""
        diagnosed = Occurrence(start_of_condition(resource), "", False, text(resource, "recordedDate"), doubt)
        return None if is_void(resource) else diagnosed
    if LISTS[entry.kind] == "MedicationRequest":
        return _course(resource)
    status = resource.get("status")
    if status in _NOT_DONE:
        return None
    is_sure = status in _BEGUN and not resource.get("modifierExtension")
    doubt = "" if is_sure else "the status of an entry is not known"
    if entry.kind == "Encounter":
        return Occurrence(text(child(resource, "period"), "start"), doubt=doubt)
    field = "performed" if entry.kind == "Procedure" else "effective"
    period = child(resource, f"{field}Period")
    start = text(resource, f"{field}DateTime") or text(period, "start") or text(period, "end")
    end = text(period, "end")
    return Occurrence(start, end, status == "in-progress" and not end, doubt=doubt)


def _course(resource: Element) -> Occurrence | None:
    if is_never_taken(resource):
        return None
    status = resource.get("status")
    end = end_of_course(resource)
    is_active = status == "active"
    is_sure = status in ("active", "on-hold", *ENDED) and not resource.get("modifierExtension")
    return Occurrence(
        start=start_of_course(resource),
        end=end,
        is_running=is_active and not end,
        recorded=recorded_time(resource),
        doubt="" if is_sure else ON_HOLD,
        open_end="" if end or is_active else UNDATED_STOP if status in ENDED else ON_HOLD,
    )
