"""The FHIR queries that a model needs: its prefetch templates."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple
from urllib.parse import quote

from bedside.fhir.analytes import BLOOD_PRESSURE_PANELS, BLOOD_PRESSURES
from bedside.fhir.bound import Bound

_PATIENT_ID = "{{context.patientId}}"


class Query(NamedTuple):
    key: str
    resource_type: Literal["Patient", "Observation", "Condition"]
    template: str
    variables: Sequence[Bound]

    def address(self, patient_id: str) -> str:
        return self.template.replace("|", "%7C").replace(_PATIENT_ID, quote(patient_id, safe=""))


def queries_for(variables: Sequence[Bound]) -> list[Query]:
    # Always asked for, since only the Patient says whether they have died.
    demographics = [bound for bound in variables if bound.binding.patient]
    queries = [Query("patient", "Patient", f"Patient/{_PATIENT_ID}", demographics)]
    if conditions := [bound for bound in variables if bound.binding.condition]:
        # No filter by status: a diagnosis made at an encounter often has none.
        queries.append(Query("conditions", "Condition", f"Condition?patient={_PATIENT_ID}", conditions))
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


def _codes(bound: Bound) -> str:
    codes = [*bound.binding.observation, *bound.binding.panel]
    if any(code in BLOOD_PRESSURES for code in codes):
        codes += BLOOD_PRESSURE_PANELS
    escaped = (re.sub(r"([\\,$])", r"\\\1", code) for code in dict.fromkeys(codes))
    return ",".join(quote(code, safe=":/|") for code in escaped)
