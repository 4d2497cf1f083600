"""The FHIR queries that a model needs: its prefetch templates."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from urllib.parse import quote

from bedside.data import BoundVariable, is_state, observation_codes, window_days
from bedside.fhir import AsOf, panel_codes

ENDED_CONDITIONS = "endedConditions"
ENCOUNTERS = "encounters"
STATEMENTS = "MedicationStatement"

_PATIENT_ID = "{{context.patientId}}"


class Query(NamedTuple):
    key: str
    resource_type: str
    template: str
    variables: Sequence[BoundVariable]
    # Without it, a hook call gets 412. Without any other, only its own variables are unknown.
    is_required: bool = False

    @property
    def needs_stay(self) -> bool:
        """Whether how far back it goes depends on the start of the stay."""
        has_date = self.resource_type in ("Observation", "MedicationAdministration")
        return has_date and any(bound.variable.within == "stay" for bound in self.variables)

    def address(self, patient_id: str, since: datetime | None = None) -> str:
        address = self.template.replace("|", "%7C").replace(_PATIENT_ID, quote(patient_id, safe=""))
        if since is None:
            return address
        # A template cannot hold a date. The extra day allows for the server's time zone.
        since -= timedelta(days=1)
        if self.resource_type == "Observation":
            return f"{address}&date=ge{since.date()}"
        return f"{address}&effective-time=ge{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"

    def since(self, as_of: AsOf, stay: datetime | str) -> datetime | None:
        """The time before which nothing is of use, if the search can be limited by one."""
        if self.resource_type not in ("Observation", "MedicationAdministration"):
            return None
        starts = []
        for bound in self.variables:
            if days := window_days(bound.variable.within) or bound.binding.max_age_days:
                starts.append(as_of.start - timedelta(days=days))
            elif bound.variable.within != "stay":
                return None
            elif not isinstance(stay, str):
                # No stay is longer than a life, whatever its record says.
                starts.append(max(stay, as_of.earlier(50_000)))
        return min(starts, default=as_of.start)


def queries_for(variables: Sequence[BoundVariable], lacking: Collection[str] = ()) -> list[Query]:
    """The queries for some variables. `lacking` is what the operator says that an EHR need not supply."""
    queries = _required_queries([bound for bound in variables if _is_plain(bound)])
    keys = {query.key for query in queries}
    for query in _further_queries(variables):
        if query.resource_type != STATEMENTS or STATEMENTS not in lacking:
            key = query.key
            while key in keys:
                key += str(len(queries))
            keys.add(key)
            queries.append(query._replace(key=key))
    return queries


def _is_plain(bound: BoundVariable) -> bool:
    """Whether it is a state, or the newest result with no window."""
    return is_state(bound.variable) or bool(bound.binding.observation and not bound.variable.within)


def _required_queries(variables: Sequence[BoundVariable]) -> list[Query]:
    """The queries for states and for newest results. EHRs have these keys typed in, so they never change."""
    # Always asked for, since only the Patient says whether they have died.
    demographics = [bound for bound in variables if bound.binding.patient]
    queries = [Query("patient", "Patient", f"Patient/{_PATIENT_ID}", demographics, is_required=True)]
    if conditions := [bound for bound in variables if bound.binding.condition]:
        # No filter by status: a diagnosis made at an encounter often has none.
        queries.append(Query("conditions", "Condition", _search("Condition"), conditions, is_required=True))
    if histories := [bound for bound in conditions if bound.counts_ended]:
        queries.append(Query(ENDED_CONDITIONS, "Condition", _ENDED_CONDITIONS, histories))
    if medications := [bound for bound in variables if bound.binding.medication]:
        template = _drug_search("MedicationRequest", _CURRENT)
        queries.append(Query("medications", "MedicationRequest", template, medications, is_required=True))
    keys: set[str] = set()
    for bound in variables:
        if bound.binding.observation:
            key = _observations_key(bound)
            while key in keys:
                key += str(len(queries))
            keys.add(key)
            queries.append(Query(key, "Observation", _observations(bound), [bound], is_required=True))
    return queries


def _further_queries(variables: Sequence[BoundVariable]) -> Iterator[Query]:
    timed = [bound for bound in variables if not _is_plain(bound)]

    def having(source: str) -> list[BoundVariable]:
        return [bound for bound in timed if bound.binding.source == source]

    if having("encounter") or any(bound.variable.within == "stay" for bound in timed):
        yield Query(ENCOUNTERS, "Encounter", _search("Encounter"), having("encounter"))
    if diagnoses := having("condition"):
        yield Query("diagnoses", "Condition", _search("Condition"), diagnoses)
        yield Query("endedDiagnoses", "Condition", _ENDED_CONDITIONS, diagnoses)
    if courses := having("medication"):
        yield Query("medicationHistory", "MedicationRequest", _drug_search("MedicationRequest"), courses)
    if medications := [bound for bound in variables if bound.binding.medication]:
        template = _drug_search(STATEMENTS, "" if courses else _CURRENT)
        yield Query("medicationStatements", STATEMENTS, template, medications)
    if procedures := having("procedure"):
        yield Query("procedures", "Procedure", _search("Procedure"), procedures)
    if doses := having("administration"):
        yield Query(
            "administrations", "MedicationAdministration", _drug_search("MedicationAdministration"), doses
        )
    # The lowest and the highest of one test share a search.
    sharing: dict[str, list[BoundVariable]] = {}
    for bound in having("observation"):
        sharing.setdefault(_observations(bound), []).append(bound)
    for template, group in sharing.items():
        yield Query(_observations_key(group[0]), "Observation", template, group)


def _search(resource_type: str) -> str:
    return f"{resource_type}?patient={_PATIENT_ID}"


_CURRENT = "&status=active,on-hold"
# Epic sends these only when they are asked for by name.
_ENDED_CONDITIONS = _search("Condition") + "&clinical-status=inactive,resolved"


def _drug_search(resource_type: str, statuses: str = "") -> str:
    # An entry often holds no code, but refers to a Medication that does.
    return f"{_search(resource_type)}{statuses}&_include={resource_type}:medication"


def _observations_key(bound: BoundVariable) -> str:
    return "observations" + re.sub("[^A-Za-z0-9]", "", bound.name.title())


def _observations(bound: BoundVariable) -> str:
    codes = [*bound.binding.observation, *observation_codes(bound.binding), *panel_codes(bound.binding)]
    escaped = (re.sub(r"([\\,$])", r"\\\1", code) for code in dict.fromkeys(codes))
    listed = ",".join(quote(code, safe=":/|") for code in escaped)
    # A whole page, since the newest results may be void.
    return f"{_search('Observation')}&code={listed}&_sort=-date&_count=200"
