"""Making sure that a record is about one patient."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bedside.elements import Element, child, children, text
from bedside.errors import BadInput
from bedside.fhir.bundles import Entry
from bedside.fhir.encounters import UNDER_WAY

# Epic's ids are longer than the 64 characters that FHIR allows.
PATIENT_ID = r"^[^\s/,]+$"

_REFERENCE = re.compile(r"(?:https?://(?P<base>.+)/)?(?P<kind>[A-Z][A-Za-z]+)/(?P<id>[^/?]+)")


class Subject(NamedTuple):
    patient: Entry | None
    # How the record refers to them. Empty if it never does.
    reference: str
    # Without the resources that are about something else, such as a device or a ward.
    entries: list[Entry]

    @property
    def id(self) -> str:
        return _id_in(self.reference)

    @property
    def encounter_id(self) -> str:
        """The id of the visit that is under way, if the record has just one."""
        visits = [each.resource for each in self.entries if each.kind == "Encounter"]
        ids = {text(visit, "id") for visit in visits if visit.get("status") in UNDER_WAY}
        return ids.pop() if len(ids) == 1 else ""


def one_subject(entries: Sequence[Entry], patient_id: str | None = None) -> Subject:
    """The one patient whom the record is about. `patient_id` is who the caller says that is."""
    patients = [entry for entry in entries if entry.kind == "Patient"]
    about = [(entry, _subject_of(entry.resource)) for entry in entries]
    named = dict.fromkeys(name for _, name in about if name)
    others = {name for name in named if (parts := _parts(name)) and parts["kind"] != "Patient"}
    references = [name for name in named if name not in others]

    aliases: dict[str, str] = {}
    people = {patient_id} if patient_id else set()
    for patient in patients:
        own = text(patient.resource, "id") or _id_in(patient.full_url) or patient_id or repr(patient.resource)
        people.add(own)
        identifiers = map(_identifier, children(patient.resource, "identifier"))
        aliases |= dict.fromkeys([patient.full_url, *identifiers], own)
    people |= {aliases.get(name) or _id_in(name) for name in references}
    # Two servers may give one id to different people.
    addresses = map(_parts, [*references, *(patient.full_url for patient in patients)])
    if len(people) > 1 or len({parts["base"] for parts in addresses if parts} - {None}) > 1:
        whom = "a patient other than the one in context" if patient_id else "more than one patient"
        raise BadInput(f"The resources are about {whom}. Send one patient's record.")

    literal = [patient.reference for patient in patients] + [name for name in references if "|" not in name]
    own_entries = [entry for entry, name in about if name not in others]
    return Subject(next(iter(patients), None), next(filter(None, literal), ""), own_entries)


def subject_id_of(resource: Element) -> str:
    """The id of the patient whom a resource is, or refers to. Empty if there is none."""
    if resource.get("resourceType") == "Patient":
        return text(resource, "id")
    reference = _subject_of(resource)
    parts = _parts(reference)
    return "" if parts and parts["kind"] != "Patient" else _id_in(reference)


def _subject_of(resource: Element) -> str:
    subject = child(resource, "subject") or child(resource, "patient")
    return text(subject, "reference") or _identifier(child(subject, "identifier"))


def _identifier(identifier: Element) -> str:
    return f"{text(identifier, 'system')}|{text(identifier, 'value')}" if identifier else ""


def _parts(reference: str) -> re.Match[str] | None:
    return _REFERENCE.fullmatch(reference.partition("/_history/")[0])


def _id_in(reference: str) -> str:
    parts = _parts(reference)
    return parts["id"] if parts else reference.removeprefix("urn:uuid:")
