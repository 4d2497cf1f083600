"""Uploading, revising and deleting cohorts."""

from pathlib import Path

from sqlalchemy.exc import IntegrityError

from app.service.access.audit_log import entry
from app.service.access.callers import Caller, Role
from app.service.context import UseCases
from app.service.idempotency import Idempotency, idempotently, overtaken
from app.service.ttl_cache import outlast_caches
from app.service.uploads import on_disk
from bedside.dictionary import Dictionary
from bedside.schema import Schema
from bedside.tables.cohorts import read_cohort, read_column_names
from bedside.tables.report import CohortReport
from bedside.value import Value
from models.cohorts import CohortSummary
from models.ids import new_id
from models.pages import Page, Paging
from models.texts import Line


class Reading(Value):
    """How to read a file as a cohort."""

    name: Line = "cohort"
    outcome: str
    event: str | None = None
    dictionary: Dictionary = Dictionary()


class Cohorts(UseCases):
    async def upload(
        self, file: Path, reading: Reading, caller: Caller, idempotency_key: str | None = None
    ) -> CohortSummary:
        caller.require(Role.MODEL)
        return await idempotently(
            "cohort",
            caller,
            idempotency_key,
            [file, reading],
            self._store.cohorts.with_idempotency_key,
            lambda idempotency: self._admission.read_file(
                self._add, file, reading, None, idempotency, caller
            ),
        )

    async def column_names(self, file: Path, caller: Caller) -> list[str]:
        caller.require(Role.MODEL)
        return await self._admission.read_file(read_column_names, file)

    async def revise(
        self, cohort_id: str, dictionary: Dictionary, event: str | None, caller: Caller
    ) -> CohortSummary:
        """Read the same file again, as a new version. Models of earlier versions keep theirs."""
        caller.require(Role.MODEL)

        def read_again() -> CohortSummary:
            earlier = self._store.cohorts.summary(cohort_id)
            outcome = self._store.cohorts.schema(cohort_id).outcome
            reading = Reading(
                name=earlier.name, outcome=outcome.name, event=event or outcome.event, dictionary=dictionary
            )
            with on_disk(self._store.cohorts.file(cohort_id)) as file:
                return self._add(file, reading, earlier, Idempotency(), caller)

        try:
            return await self._admission.read_file(read_again)
        except IntegrityError:
            # Another revision took the same version number.
            raise overtaken() from None

    def read(self, cohort_id: str, caller: Caller) -> tuple[CohortSummary, CohortReport]:
        caller.require(Role.MODEL)
        found = self._store.cohorts.summary(cohort_id), self._store.cohorts.report(cohort_id)
        self._audit_log.record(caller, "cohort.read", cohort_id)
        return found

    def dictionary(self, cohort_id: str, caller: Caller) -> Dictionary:
        caller.require(Role.MODEL)
        return self._store.cohorts.dictionary(cohort_id)

    def schema(self, cohort_id: str, caller: Caller) -> Schema:
        caller.require(Role.MODEL)
        return self._store.cohorts.schema(cohort_id)

    def page(self, paging: Paging, caller: Caller) -> Page[CohortSummary]:
        caller.require(Role.MODEL)
        self._audit_log.record(caller, "cohort.list")
        return self._store.cohorts.page(paging)

    def delete(self, cohort_id: str, all_versions: bool, caller: Caller) -> None:
        """Its rows go, with the models and evaluations that hold them. Refused while a model is published."""
        caller.require(Role.MODEL)
        audited = entry(caller, "cohort.delete", cohort_id, all_versions=all_versions)
        self._store.cohorts.delete(self._store.cohorts.summary(cohort_id), all_versions, audited)
        self._model_cache.forget_deleted()
        outlast_caches()

    def _add(
        self,
        file: Path,
        reading: Reading,
        earlier: CohortSummary | None,
        idempotency: Idempotency,
        caller: Caller,
    ) -> CohortSummary:
        cohort, report = read_cohort(file, reading.outcome, reading.event, reading.dictionary)
        cohort_id = new_id()
        first_version = earlier.first_version if earlier else cohort_id
        summary = CohortSummary(
            id=cohort_id,
            name=reading.name,
            first_version=first_version,
            version=self._store.cohorts.latest_version(first_version) + 1,
            rows=len(cohort),
            outcome=cohort.schema.outcome.name,
            **idempotency._asdict(),
        )
        audited = entry(caller, "cohort.create", cohort_id, version=summary.version)
        self._store.cohorts.add(summary, file, reading.dictionary, cohort, report, audited)
        return summary
