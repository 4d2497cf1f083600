"""Reading what a patient takes, from MedicationRequests and MedicationStatements."""

from collections.abc import Sequence

from app.ehr.reading.bundles import Entry
from app.ehr.reading.findings import Finding, Found, Unknown
from app.ehr.reading.lists import Item
from app.ehr.reading.times import AsOf
from app.http.elements import Element, child, children, text
from bedside.data import BoundVariable

_NEVER_TAKEN = ("entered-in-error", "cancelled", "draft", "intended", "not-taken")
_ENDED = ("completed", "stopped")
_NOT_ORDERED = ("proposal", "option")


def current_medications(entries: Sequence[Entry], products: Sequence[Entry], as_of: AsOf) -> list[Item]:
    """The patient's current medications.

    `products` are the Medication resources, which an entry may refer to in place of a code.
    """
    by_address = {address: each.resource for each in products for address in (each.reference, each.full_url)}
    return [_item(entry, by_address) for entry in entries if _may_be_current(entry.resource, as_of)]


def find_medication(bound: BoundVariable, items: Sequence[Item], as_of: AsOf) -> Finding | None:
    """What the medications say of this variable, or None if it is not among them."""
    unsure = None
    for entry in (item.entry for item in items if item.matches(bound)):
        resource = entry.resource
        if resource.get("status") in ("active", *_ENDED) and not resource.get("modifierExtension"):
            return Found(bound.levels["present"], entry, as_of.day_of(_start(resource)))
        unsure = Unknown("the medication is on hold, or its status is not known", entry)
    return unsure


def _item(entry: Entry, products: dict[str, Element]) -> Item:
    address = text(child(entry.resource, "medicationReference"), "reference")
    if not address:
        return Item(entry, entry.resource, "medicationCodeableConcept")
    contained = {f"#{text(each, 'id')}": each for each in children(entry.resource, "contained")}
    relative = "/".join(address.split("/")[-2:])
    return Item(entry, contained.get(address) or products.get(address) or products.get(relative, {}), "code")


def _may_be_current(resource: Element, as_of: AsOf) -> bool:
    status = resource.get("status")
    end = as_of.instant(text(_period(resource), "end"))
    if (
        status in _NEVER_TAKEN
        or resource.get("intent") in _NOT_ORDERED
        or resource.get("doNotPerform") is True
    ):
        return False
    # A course that ends on a day is still taken on that day.
    if as_of.is_before(_start(resource)) or (end and end.date() < as_of.start.date()):
        return False
    # A status is today's, and the record may be read as of a day when the course had not yet ended.
    return status not in _ENDED or bool(end and as_of.end < end <= AsOf.now().start)


def _period(resource: Element) -> Element:
    """A course may have several steps, such as a tapering dose."""
    timings = (child(dosage, "timing") for dosage in children(resource, "dosageInstruction"))
    steps = [child(child(timing, "repeat"), "boundsPeriod") for timing in timings] or [{}]
    return child(resource, "effectivePeriod") or {"start": steps[0].get("start"), "end": steps[-1].get("end")}


def _start(resource: Element) -> str:
    return (
        text(_period(resource), "start")
        or text(resource, "effectiveDateTime")
        or text(resource, "authoredOn")
    )
