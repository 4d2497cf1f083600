"""What an EHR's analyst needs to connect a service by hand. Nothing here is escaped."""

import hashlib
import re
from typing import NamedTuple

from app.ehr.reading.queries import queries_for
from bedside.fhir.bound import Bound, bound_variables
from bedside.schema import Schema
from models.services import ServiceVersion

HOOK = "patient-view"

_NOTES = (
    "Codes match exactly, in system and code. A narrower or related code is not recognised, and a patient "
    "who has only such a code is taken not to have the condition. List every code that your EHR uses.",
    "Enter each prefetch key exactly as printed. If one is left out, Bedside asks the EHR's FHIR server, "
    "provided that its operator has listed that server, and otherwise answers 412.",
    "Do not limit a search to one result: the newest may have been entered in error.",
    "Every call needs an API key or a signed client JWT whose audience is the URL called.",
)


class SheetInput(NamedTuple):
    variable: str
    label: str
    source: str
    codes: tuple[str, ...]
    unit: str | None
    max_age_days: int | None
    levels: dict[str, str]


class SetUpSheet(NamedTuple):
    name: str
    title: str
    version: int
    hook: str
    hook_url: str
    feedback_url: str
    discovery_url: str
    fhir_url: str
    topic_code: str
    prefetch: dict[str, str]
    scopes: list[str]
    inputs: list[SheetInput]
    # Labels of the variables that an EHR never supplies.
    unbound: list[str]
    silent_below: float | None
    warn_above: float | None
    notes: tuple[str, ...]


def set_up_sheet(service: ServiceVersion, schema: Schema, public_url: str) -> SetUpSheet | None:
    """None if the model has no bindings, and so no hook."""
    if not (variables := bound_variables(schema)):
        return None
    listing, queries = service.listing, queries_for(variables)
    return SetUpSheet(
        name=service.name,
        title=listing.title or service.name,
        version=service.version,
        hook=HOOK,
        hook_url=f"{public_url}/cds-services/{service.name}",
        feedback_url=f"{public_url}/cds-services/{service.name}/feedback",
        discovery_url=f"{public_url}/cds-services",
        fhir_url=f"{public_url}/fhir/RiskAssessment/$predict?model={service.name}",
        topic_code=topic_code(service.name),
        prefetch={query.key: query.template for query in queries},
        scopes=list(dict.fromkeys(f"patient/{query.resource_type}.read" for query in queries)),
        inputs=[_input(bound) for bound in variables],
        unbound=[variable.title for variable in schema.variables if not variable.fhir],
        silent_below=listing.silent_below,
        warn_above=listing.warn_above,
        notes=_NOTES,
    )


def topic_code(name: str) -> str:
    """Epic remembers a dismissal by this, so it outlasts versions. The hash keeps `a-b` from `ab`."""
    return re.sub("[^A-Za-z0-9]", "", name) + hashlib.sha256(name.encode()).hexdigest()[:6]


def _input(bound: Bound) -> SheetInput:
    variable, binding = bound.variable, bound.binding
    if binding.patient:
        source = "Patient.birthDate" if binding.patient == "age" else "Patient.gender"
    elif binding.condition:
        is_history = binding.include_resolved or binding.max_age_days
        source = "Condition, active or past" if is_history else "Condition, active"
    else:
        source = "Observation"
    codes, levels = binding.observation or binding.condition, dict(bound.levels)
    return SheetInput(variable.name, variable.title, source, codes, bound.unit, binding.max_age_days, levels)
