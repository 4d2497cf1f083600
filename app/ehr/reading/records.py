"""From FHIR resources to a model's variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan

from app.ehr.reading.bundles import Entry
from app.ehr.reading.conditions import read_condition
from app.ehr.reading.demographics import has_died, read_demographic
from app.ehr.reading.findings import Finding, Found, Unknown
from app.ehr.reading.observations import read_observation, readings_by_code
from app.ehr.reading.subjects import Subject
from app.ehr.reading.times import AsOf
from bedside.errors import Fault
from bedside.fhir.bound import Bound
from bedside.patients import PatientCheck


@dataclass(frozen=True)
class Record:
    """What a patient's resources say of each bound variable."""

    subject: Subject
    as_of: AsOf
    found: dict[str, Found]
    unknown: dict[str, Unknown]
    # Values that the patient check refuses. Scoring without them could hide the very patient who is ill.
    faults: list[Fault]

    @property
    def has_died(self) -> bool:
        return self.subject.patient is not None and has_died(self.subject.patient, self.as_of)

    @property
    def is_empty(self) -> bool:
        """With no Patient, a search that finds nothing may only mean that there is no such patient."""
        return not any(found.source or self.subject.patient for found in self.found.values())


def read_record(
    variables: Sequence[Bound],
    check: PatientCheck,
    subject: Subject,
    has_all_conditions: bool,
    as_of: AsOf,
    accept_extremes: bool = False,
) -> Record:
    record = Record(subject, as_of, {}, {}, [])
    for name, finding in find(variables, subject, has_all_conditions, as_of).items():
        if isinstance(finding, Unknown):
            record.unknown[name] = finding
            continue
        rules = check.variables[check.schema.columns[name]]
        checked, levels = rules.read(finding.value, accept_extremes), rules.variable.levels
        if isinstance(checked, Fault):
            record.faults.append(checked)
        elif isnan(checked):
            record.unknown[name] = Unknown("the model does not take the recorded value", finding.source)
        else:
            record.found[name] = finding._replace(value=levels[int(checked)]) if levels else finding
    return record


def find(
    variables: Sequence[Bound], subject: Subject, has_all_conditions: bool, as_of: AsOf
) -> dict[str, Finding]:
    by_kind: dict[str, list[Entry]] = {"Observation": [], "Condition": []}
    for entry in subject.entries:
        by_kind.setdefault(entry.kind, []).append(entry)
    readings = readings_by_code(by_kind["Observation"], variables)

    def read(bound: Bound) -> Finding:
        if bound.binding.observation:
            return read_observation(bound, readings, as_of)
        if bound.binding.condition:
            return read_condition(bound, by_kind["Condition"], has_all_conditions, as_of)
        return read_demographic(bound, subject.patient, as_of)

    return {bound.name: read(bound) for bound in variables}
