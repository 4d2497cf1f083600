"""Gathering a patient's resources: from a hook call's prefetch, and from the EHR where that falls short."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from anyio import to_thread
from starlette.exceptions import HTTPException

from app.ehr.fhir_server import FhirServer
from app.ehr.reading.bundles import Contents
from app.ehr.reading.coverage import Completeness, Coverage
from app.ehr.reading.findings import Found
from app.ehr.reading.observations import times_of
from app.ehr.reading.queries import ENDED_CONDITIONS, Query
from app.ehr.reading.records import Resources
from app.ehr.reading.subjects import Subject, one_subject
from app.ehr.reading.times import AsOf
from app.http.fetching import FetchFailed

_MAX_PAGES = 100
# So many results in order show that a server sorts as it was asked to.
_PROOF_OF_ORDER = 20


class Search:
    """One query, and as much of its answer as we have."""

    def __init__(self, query: Query, prefetch: Mapping[str, object]) -> None:
        self.query = query
        self.contents: Contents | None = None
        self.obstacle = "the call names no FHIR server that BEDSIDE_FHIR_SERVERS lists"
        self.is_dated = False
        self.was_tried = query.key in prefetch
        if self.was_tried:
            given = prefetch[query.key]
            self.contents = Contents(query.template) if given is None else self._first_page(given)

    @property
    def is_open(self) -> bool:
        return self.contents is None or bool(self.contents.next_page)

    @property
    def coverages(self) -> list[Coverage]:
        if self.contents is None or (self.is_open and self.query.key == ENDED_CONDITIONS):
            return []
        # Older results are left unread on purpose, once they can change nothing.
        is_spared = self.is_open and self.query.resource_type == "Observation"
        return [replace(each, is_partial=False) if is_spared else each for each in self.contents.coverages]

    async def finish(self, server: FhirServer, patient_id: str, as_of: AsOf, seconds: float) -> None:
        self.was_tried = True
        try:
            async with asyncio.timeout(seconds):
                await self._fetch(server, self.query.address(patient_id, as_of), as_of)
        except FetchFailed as failure:
            self.obstacle = str(failure)
        except TimeoutError:
            self.obstacle = f"the server took over {seconds:g} s"

    def is_enough(self, as_of: AsOf) -> bool:
        """The first pages will do if the rest could change nothing."""
        if self.contents is None or not self.is_open:
            return not self.is_open
        resources = Resources(self.query.variables, Subject(None, "", self.contents.entries), as_of)
        findings = [resources.read(bound, Completeness()) for bound in self.query.variables]
        if self.query.resource_type != "Observation":
            return bool(findings) and all(isinstance(finding, Found) for finding in findings)
        pages = [times for page in self.contents.pages if (times := times_of(page, as_of))]
        # Oracle Health puts each page after the one before, in no order within it.
        runs = pages if len(pages) > 1 else [[time] for page in pages for time in page]
        if not runs or any(min(newer) < max(older) for newer, older in pairwise(runs)):
            return False
        days = self.query.look_back
        return bool(findings[0].source or (days and min(runs[-1]) < as_of.earlier(days)))

    async def _fetch(self, server: FhirServer, address: str, as_of: AsOf) -> None:
        # Only our own query has a date, so a prefetch's pages may run back for years.
        can_narrow = bool(self.contents and self.query.look_back)
        if self.contents is None:
            self.contents = self._first_page(await server.get(address))
            self.is_dated = True
        for _ in range(_MAX_PAGES):
            if self.contents is None:
                raise FetchFailed("the server reports an error, or sent something else")
            is_long = len(self.contents.entries) >= _PROOF_OF_ORDER
            if not self.is_open or (is_long and await to_thread.run_sync(self.is_enough, as_of)):
                return
            if can_narrow and len(self.contents.pages) > 1:
                can_narrow = False
                with suppress(FetchFailed):
                    if narrowed := self._first_page(await server.get(address)):
                        self.contents = narrowed
                        self.is_dated = True
                continue
            page = await server.get(self.contents.next_page)
            self.contents.add(page)
            if self.contents.failed or page.get("resourceType") != "Bundle":
                self.contents = None
        raise FetchFailed(f"the search has over {_MAX_PAGES} pages")

    def _first_page(self, given: object) -> Contents | None:
        """A search's first page, or None if it failed. An OperationOutcome proves nothing absent."""
        expected = ("Bundle", "Patient") if self.query.resource_type == "Patient" else ("Bundle",)
        if not isinstance(given, dict) or given.get("resourceType") not in expected:
            return None
        contents = Contents(self.query.template)
        contents.add(given)
        return None if contents.failed else contents


async def finish_searches(
    searches: Sequence[Search], server: FhirServer, patient_id: str, as_of: AsOf, seconds: float
) -> None:
    await asyncio.gather(
        *(each.finish(server, patient_id, as_of, seconds) for each in searches if each.is_open)
    )


def require_enough(searches: Sequence[Search], as_of: AsOf) -> None:
    # An EHR that was set up before there was a search for ended conditions still gets its card.
    for search in searches:
        if search.query.key != ENDED_CONDITIONS and not search.is_enough(as_of):
            lack = "is missing or failed" if search.contents is None else "has more pages"
            message = f"The prefetch {search.query.key} {lack}, and could not be fetched: {search.obstacle}."
            raise HTTPException(412, message)


def gathered(
    searches: Sequence[Search], patient_id: str, excused: Collection[str]
) -> tuple[Subject, Completeness]:
    answers = [search.contents for search in searches if search.contents]
    subject = one_subject([entry for contents in answers for entry in contents.entries], patient_id)
    coverages = [coverage for search in searches for coverage in search.coverages]
    ended = [search for search in searches if search.query.key == ENDED_CONDITIONS]
    dated = {bound.name for search in searches if search.is_dated for bound in search.query.variables}
    return subject, Completeness(
        coverages, excused, any(each.was_tried and each.is_open for each in ended), dated
    )
