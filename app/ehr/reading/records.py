"""From FHIR resources to a model's variables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

from app.ehr.reading.bundles import Entry
from app.ehr.reading.conditions import diagnoses, find_condition
from app.ehr.reading.coverage import CONDITIONS, MEDICATIONS, Completeness
from app.ehr.reading.demographics import has_died, is_replaced, read_demographic
from app.ehr.reading.findings import Finding, Found, Unknown
from app.ehr.reading.lists import Item, absence, unchecked
from app.ehr.reading.medications import current_medications, find_medication
from app.ehr.reading.observations import read_observation, readings_by_code
from app.ehr.reading.subjects import Subject
from app.ehr.reading.times import AsOf
from bedside.data import BoundVariable, PatientCheck, listing
from bedside.errors import Fault
from models.predictions import Chart

REPLACED = "This record has been merged into another. Open the record that replaced it."

_MAX_NAMED = 30


@dataclass(frozen=True)
class Record:
    """What a patient's resources say of each bound variable."""

    subject: Subject
    as_of: AsOf
    found: dict[str, Found]
    unknown: dict[str, Unknown]
    # Values that the patient check refuses. Scoring without them could hide the very patient who is ill.
    faults: list[Fault]
    refused: dict[str, Found]
    # What a reader should know of the record as a whole, as sentences without their full stops.
    remarks: list[str]

    @property
    def chart(self) -> Chart:
        """What is stored with an answer."""
        return Chart(
            as_of=self.as_of.written,
            dates={name: found.date for name, found in self.found.items() if found.date},
            gaps={name: unknown.reason for name, unknown in self.unknown.items()},
        )

    @property
    def has_died(self) -> bool:
        return self.subject.patient is not None and has_died(self.subject.patient, self.as_of)

    @property
    def is_replaced(self) -> bool:
        return self.subject.patient is not None and is_replaced(self.subject.patient)

    @property
    def can_be_scored(self) -> bool:
        return not (self.has_died or self.is_replaced or self.faults or self.is_empty)

    @property
    def is_empty(self) -> bool:
        """Whether the record is empty. With no Patient, that may only mean that there is no such patient."""
        return not any(found.source or self.subject.patient for found in self.found.values())


def read_record(
    variables: Sequence[BoundVariable],
    check: PatientCheck,
    subject: Subject,
    completeness: Completeness,
    as_of: AsOf,
    accept_extremes: bool = False,
) -> Record:
    resources = Resources(variables, subject, as_of)
    record = Record(subject, as_of, {}, {}, [], {}, [])
    uncoded: dict[str, None] = {}
    for bound in variables:
        name = bound.name
        finding = resources.read(bound, completeness)
        if not (isinstance(finding, Found) and finding.source):
            uncoded |= dict.fromkeys(unchecked(bound, resources.list_for(bound)))
        if isinstance(finding, Unknown):
            record.unknown[name] = finding
            continue
        rules = check.variables[check.schema.columns[name]]
        checked = rules.read(finding.value, accept_extremes)
        levels = rules.variable.levels
        if isinstance(checked, Fault):
            record.faults.append(checked)
            record.refused[name] = finding
        elif isnan(checked):
            record.unknown[name] = Unknown("the model does not take the recorded value", finding.source)
        else:
            record.found[name] = finding._replace(value=levels[int(checked)]) if levels else finding
    if uncoded:
        record.remarks.append(
            f"Not checked, since the model cannot read their codes: {listing(uncoded, _MAX_NAMED)}"
        )
    if any(bound.binding.observation for bound in variables) and (gap := completeness.gap({"Observation"})):
        record.remarks.append(f"The record may hold newer results: {gap}")
    return record


class Resources:
    """One patient's resources, sorted once for all the variables."""

    def __init__(self, variables: Sequence[BoundVariable], subject: Subject, as_of: AsOf) -> None:
        by_kind: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in subject.entries:
            by_kind[entry.kind].append(entry)
        self._patient = subject.patient
        self._as_of = as_of
        self._readings = readings_by_code(by_kind["Observation"], variables)
        self._conditions = diagnoses(by_kind["Condition"], as_of)
        courses = [entry for kind in sorted(MEDICATIONS) for entry in by_kind[kind]]
        self._medications = current_medications(courses, by_kind["Medication"], as_of)

    def list_for(self, bound: BoundVariable) -> list[Item]:
        return (
            self._conditions
            if bound.binding.condition
            else self._medications
            if bound.binding.medication
            else []
        )

    def read(self, bound: BoundVariable, completeness: Completeness) -> Finding:
        binding = bound.binding
        items = self.list_for(bound)
        if binding.observation:
            return read_observation(bound, self._readings, self._as_of, bound.name in completeness.dated)
        if binding.patient:
            return read_demographic(bound, self._patient, self._as_of)
        find, kinds = (find_condition, CONDITIONS) if binding.condition else (find_medication, MEDICATIONS)
        return find(bound, items, self._as_of) or absence(
            bound, items, completeness.why_not_whole(kinds, bound.counts_ended)
        )
