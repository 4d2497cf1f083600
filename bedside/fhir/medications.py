"""Which drug an order, a statement or a dose is of, and what a patient takes."""

import re
from collections.abc import Iterable, Mapping, Sequence

from bedside.data import BoundVariable
from bedside.elements import Element, child, children, text
from bedside.fhir.bundles import Entry
from bedside.fhir.concepts import concepts
from bedside.fhir.findings import Finding, Found, Unknown
from bedside.fhir.lists import Item
from bedside.fhir.times import AsOf

ENDED = ("completed", "stopped")
ON_HOLD = "the medication is on hold, or its status is not known"
UNDATED_STOP = "the medication has been stopped, on a day that is not recorded"
# The types of resource that say what a drug is, or is made of.
PRODUCTS = ("Medication", "Substance")

_NEVER_TAKEN = ("entered-in-error", "cancelled", "draft", "intended", "not-taken")
_PRODUCT_ADDRESS = re.compile(r"(https?://[^?#]+/)?(Medication|Substance)/[\w.-]+(/_history/[\w.-]+)?")
_NOT_ORDERED = ("proposal", "option")
# A mixture's ingredient may itself be a product with ingredients. This also bounds a circle of them.
_MAX_PRODUCTS = 50


def products_by_address(entries: Iterable[Entry]) -> dict[str, Element]:
    return {
        address: entry.resource
        for entry in entries
        if entry.kind in PRODUCTS
        for address in (entry.reference, entry.full_url)
    }


def drug_item(entry: Entry, products: Mapping[str, Element]) -> Item:
    """The entry with the codes of its drug, and of each ingredient, as an infusion's are given."""
    resource = entry.resource
    found = concepts(resource, "medicationCodeableConcept")
    waiting = [text(child(resource, "medicationReference"), "reference")]
    contained = _contained(resource)
    seen = {""}
    unsent = []
    while waiting:
        if (address := waiting.pop()) in seen:
            continue
        seen.add(address)
        product = contained.get(address) or products.get(address) or products.get(relative_address(address))
        if product is None or len(seen) > _MAX_PRODUCTS:
            unsent.append(address)
            continue
        contained |= _contained(product)
        found += concepts(product, "code")
        for ingredient in children(product, "ingredient"):
            if ingredient.get("isActive") is not False:
                found += concepts(ingredient, "itemCodeableConcept")
                waiting.append(text(child(ingredient, "itemReference"), "reference"))
    return Item(entry, found, unsent)


def relative_address(address: str) -> str:
    """A resource's address as its type and id, with no server or version."""
    return "/".join(address.partition("/_history/")[0].split("/")[-2:])


def unsent_products(entries: Sequence[Entry]) -> set[str]:
    """The addresses of the Medications that some entries refer to, and that are not among them."""
    products = products_by_address(entries)
    return {
        address
        for entry in entries
        for address in drug_item(entry, products).unsent
        if _PRODUCT_ADDRESS.fullmatch(address)
    }


def _contained(resource: Element) -> dict[str, Element]:
    return {f"#{text(each, 'id')}": each for each in children(resource, "contained")}


def current_medications(courses: Sequence[Item], as_of: AsOf) -> list[Item]:
    """The orders and statements that may be current."""
    return [item for item in courses if _may_be_current(item.entry.resource, as_of)]


def find_medication(bound: BoundVariable, items: Sequence[Item], as_of: AsOf) -> Finding | None:
    """What the current medications say of this variable, or None if it is not among them."""
    unsure = None
    for entry in (item.entry for item in items if item.matches(bound.codes)):
        resource = entry.resource
        status = resource.get("status")
        if status in ENDED and not as_of.instant(end_of_course(resource)):
            unsure = Unknown(UNDATED_STOP, entry)
        elif status in ("active", *ENDED) and not resource.get("modifierExtension"):
            return Found(bound.levels["present"], entry, as_of.day_of(start_of_course(resource)))
        else:
            unsure = Unknown(ON_HOLD, entry)
    return unsure


def is_never_taken(resource: Element) -> bool:
    return (
        resource.get("status") in _NEVER_TAKEN
        or resource.get("intent") in _NOT_ORDERED
        or resource.get("doNotPerform") is True
    )


def _may_be_current(resource: Element, as_of: AsOf) -> bool:
    if is_never_taken(resource) or as_of.is_unaware_of(recorded_time(resource)):
        return False
    end = as_of.instant(end_of_course(resource))
    # A course that ends on a day is still taken on that day.
    if as_of.is_before(start_of_course(resource)) or (end and end.date() < as_of.start.date()):
        return False
    if resource.get("status") not in ENDED:
        return True
    # A status is today's, and the record may be read as of a day when the course had not yet ended.
    if end:
        return as_of.end < end <= AsOf.now().start
    return not as_of.shows_status_of(resource)


def _period(resource: Element) -> Element:
    """A course may have several steps, such as a tapering dose."""
    timings = (child(dosage, "timing") for dosage in children(resource, "dosageInstruction"))
    steps = [child(child(timing, "repeat"), "boundsPeriod") for timing in timings] or [{}]
    return child(resource, "effectivePeriod") or {"start": steps[0].get("start"), "end": steps[-1].get("end")}


def start_of_course(resource: Element) -> str:
    return (
        text(_period(resource), "start")
        or text(resource, "effectiveDateTime")
        or text(resource, "authoredOn")
    )


def end_of_course(resource: Element) -> str:
    return text(_period(resource), "end")


def recorded_time(resource: Element) -> str:
    return text(resource, "authoredOn") or text(resource, "dateAsserted")
