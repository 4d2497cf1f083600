"""The FHIR queries that a model needs: its prefetch templates."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote

from app.ehr.reading.times import AsOf
from bedside.data import BLOOD_PRESSURE_CODES, BLOOD_PRESSURE_PANELS, BoundVariable, observation_codes

ENDED_CONDITIONS = "endedConditions"

_PATIENT_ID = "{{context.patientId}}"


class Query(NamedTuple):
    key: str
    resource_type: Literal["Patient", "Observation", "Condition", "MedicationRequest"]
    template: str
    variables: Sequence[BoundVariable]

    @property
    def look_back(self) -> int | None:
        """The days beyond which no result is of use."""
        return self.variables[0].binding.max_age_days if self.resource_type == "Observation" else None

    def address(self, patient_id: str, as_of: AsOf) -> str:
        address = self.template.replace("|", "%7C").replace(_PATIENT_ID, quote(patient_id, safe=""))
        # A template cannot hold a date. The extra day allows for the server's time zone.
        return address + (f"&date=ge{as_of.earlier(self.look_back + 1).date()}" if self.look_back else "")


def queries_for(variables: Sequence[BoundVariable]) -> list[Query]:
    # Always asked for, since only the Patient says whether they have died.
    demographics = [bound for bound in variables if bound.binding.patient]
    queries = [Query("patient", "Patient", f"Patient/{_PATIENT_ID}", demographics)]
    if conditions := [bound for bound in variables if bound.binding.condition]:
        # No filter by status: a diagnosis made at an encounter often has none.
        queries.append(Query("conditions", "Condition", f"Condition?patient={_PATIENT_ID}", conditions))
    if histories := [bound for bound in conditions if bound.counts_ended]:
        # Epic sends these only when they are asked for by name.
        template = f"Condition?patient={_PATIENT_ID}&clinical-status=inactive,resolved"
        queries.append(Query(ENDED_CONDITIONS, "Condition", template, histories))
    if medications := [bound for bound in variables if bound.binding.medication]:
        template = f"MedicationRequest?patient={_PATIENT_ID}&status=active,on-hold"
        # An order often holds no code, but refers to a Medication that does.
        template += "&_include=MedicationRequest:medication"
        queries.append(Query("medications", "MedicationRequest", template, medications))
    keys: set[str] = set()
    for bound in variables:
        if bound.binding.observation:
            key = "observations" + re.sub("[^A-Za-z0-9]", "", bound.name.title())
            while key in keys:
                key += str(len(queries))
            keys.add(key)
            # A whole page, since the newest results may be void.
            template = f"Observation?patient={_PATIENT_ID}&code={_codes(bound)}&_sort=-date&_count=200"
            queries.append(Query(key, "Observation", template, [bound]))
    return queries


def scopes_for(queries: Sequence[Query]) -> list[str]:
    """The SMART scopes that the queries need, one for each resource: Oracle Health allows no wildcard."""
    kinds: list[str] = list(dict.fromkeys(query.resource_type for query in queries))
    return [f"patient/{kind}.read" for kind in kinds + ["Medication"] * ("MedicationRequest" in kinds)]


def _codes(bound: BoundVariable) -> str:
    standard = observation_codes(bound.binding)
    codes = [*bound.binding.observation, *standard, *bound.binding.panel]
    if any(code in BLOOD_PRESSURE_CODES for code in standard):
        codes += BLOOD_PRESSURE_PANELS
    escaped = (re.sub(r"([\\,$])", r"\\\1", code) for code in dict.fromkeys(codes))
    return ",".join(quote(code, safe=":/|") for code in escaped)
