"""Gathering a hook call's resources: from its prefetch, and from its FHIR server where that falls short."""

import asyncio
from collections.abc import Mapping, Sequence

from anyio import to_thread
from starlette.exceptions import HTTPException

from app.ehr.fetching import FetchFailed, FhirServer
from app.ehr.reading.bundles import Contents
from app.ehr.reading.findings import Found
from app.ehr.reading.observations import are_newest_first
from app.ehr.reading.queries import Query
from app.ehr.reading.records import find
from app.ehr.reading.subjects import Subject, one_subject
from app.ehr.reading.times import AsOf

_MOST_PAGES = 100
# So many results in order show that a server sorts as it was asked to.
_PROOF_OF_ORDER = 20


class Search:
    """One query, and as much of its answer as we have."""

    def __init__(self, query: Query, prefetch: Mapping[str, object]) -> None:
        self.query = query
        self.contents: Contents | None = None
        self.obstacle = "the call names no FHIR server that BEDSIDE_FHIR_SERVERS lists"
        if query.key in prefetch:
            given = prefetch[query.key]
            self.contents = Contents() if given is None else self._first_page(given)

    @property
    def is_open(self) -> bool:
        return self.contents is None or bool(self.contents.next_page)

    async def finish(self, server: FhirServer, patient_id: str, as_of: AsOf, seconds: float) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self._fetch(server, patient_id, as_of)
        except FetchFailed as failure:
            self.obstacle = str(failure)
        except TimeoutError:
            self.obstacle = f"the server took over {seconds:g} s"

    def is_enough(self, as_of: AsOf) -> bool:
        """The first pages will do if the rest could change nothing."""
        if self.contents is None or not self.is_open:
            return not self.is_open
        entries = self.contents.entries
        if self.query.resource_type == "Observation" and not are_newest_first(entries, as_of):
            return False
        findings = find(self.query.variables, Subject(None, "", entries), False, as_of)
        if self.query.resource_type == "Observation":
            return all(finding.source for finding in findings.values())
        return bool(findings) and all(isinstance(finding, Found) for finding in findings.values())

    async def _fetch(self, server: FhirServer, patient_id: str, as_of: AsOf) -> None:
        if self.contents is None:
            self.contents = self._first_page(await server.get(self.query.address(patient_id)))
        is_long = self.is_open and self.contents and len(self.contents.entries) >= _PROOF_OF_ORDER
        if is_long and await to_thread.run_sync(self.is_enough, as_of):
            return
        for _ in range(_MOST_PAGES):
            if self.contents is None:
                raise FetchFailed("the server reports an error, or sent something else")
            if not self.contents.next_page:
                return
            page = await server.get(self.contents.next_page)
            self.contents.add(page)
            if self.contents.failed or page.get("resourceType") != "Bundle":
                self.contents = None
        raise FetchFailed(f"the search has over {_MOST_PAGES} pages")

    def _first_page(self, given: object) -> Contents | None:
        """None if the query failed: an OperationOutcome, like anything else unasked for, proves nothing."""
        expected = ("Bundle", "Patient") if self.query.resource_type == "Patient" else ("Bundle",)
        if not isinstance(given, dict) or given.get("resourceType") not in expected:
            return None
        contents = Contents()
        contents.add(given)
        return None if contents.failed else contents


async def finish_searches(
    searches: Sequence[Search], server: FhirServer, patient_id: str, as_of: AsOf, seconds: float
) -> None:
    await asyncio.gather(
        *(each.finish(server, patient_id, as_of, seconds) for each in searches if each.is_open)
    )


def gathered(searches: Sequence[Search], patient_id: str, as_of: AsOf) -> tuple[Subject, bool]:
    """The patient's resources, and whether they hold all their Conditions."""
    for search in searches:
        if not search.is_enough(as_of):
            lack = "is missing or failed" if search.contents is None else "has more pages"
            message = f"The prefetch {search.query.key} {lack}, and could not be fetched: {search.obstacle}."
            raise HTTPException(412, message)
    answers = [(search.query.resource_type, search.contents) for search in searches if search.contents]
    subject = one_subject([entry for _, contents in answers for entry in contents.entries], patient_id)
    return subject, all(contents.is_whole for kind, contents in answers if kind == "Condition")
