"""Uploading, revising and deleting cohorts."""

from pathlib import Path

from app.service.access.audit_log import entry
from app.service.access.callers import Caller, Role
from app.service.runtime.context import UseCases
from app.service.runtime.idempotency import Idempotency, idempotently
from app.service.runtime.uploads import on_disk, read_safely
from bedside.data import CohortReport, Schema
from bedside.tables import CohortReading, ReadingOptions, load_cohort, read_column_names
from models.cohorts import CohortSummary
from models.fields import new_id
from models.paging import Page, Paging


class Cohorts(UseCases):
    async def upload(
        self,
        file: Path,
        name: str,
        reading: CohortReading,
        caller: Caller,
        idempotency_key: str | None = None,
    ) -> CohortSummary:
        caller.require(Role.MODEL)
        return await idempotently(
            "cohort",
            caller,
            idempotency_key,
            [file, name, reading],
            self._store.cohorts.with_idempotency_key,
            lambda idempotency: self._admission.read_file(
                self._add, file, name, reading, None, idempotency, caller
            ),
        )

    async def column_names(self, file: Path, options: ReadingOptions, caller: Caller) -> list[str]:
        caller.require(Role.MODEL)
        return await self._admission.read_file(read_safely, read_column_names, file, options)

    async def revise(
        self, cohort_id: str, reading: CohortReading, caller: Caller, idempotency_key: str | None = None
    ) -> CohortSummary:
        """Read the same file again, as a new version. Models of earlier versions keep theirs."""
        caller.require(Role.MODEL)

        def read_again(idempotency: Idempotency) -> CohortSummary:
            earlier = self._store.cohorts.summary(cohort_id)
            with on_disk(self._store.cohorts.file(cohort_id)) as file:
                return self._add(file, earlier.name, reading, earlier, idempotency, caller)

        return await idempotently(
            "revision",
            caller,
            idempotency_key,
            [cohort_id, reading],
            self._store.cohorts.with_idempotency_key,
            lambda idempotency: self._admission.read_file(read_again, idempotency),
        )

    def read(self, cohort_id: str, caller: Caller) -> tuple[CohortSummary, CohortReport]:
        caller.require(Role.MODEL)
        found = self._store.cohorts.summary(cohort_id), self._store.cohorts.report(cohort_id)
        self._audit_log.record(caller, "cohort.read", cohort_id)
        return found

    def summary(self, cohort_id: str, caller: Caller) -> CohortSummary:
        caller.require(Role.MODEL)
        return self._store.cohorts.summary(cohort_id)

    def reading(self, cohort_id: str, caller: Caller) -> CohortReading:
        caller.require(Role.MODEL)
        return self._store.cohorts.reading(cohort_id)

    def latest(self, cohort: CohortSummary, caller: Caller) -> CohortSummary:
        """The newest version of the same upload."""
        caller.require(Role.MODEL)
        return self._store.cohorts.latest(cohort.first_version)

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
        self._store.deletions.cohort(self._store.cohorts.summary(cohort_id), all_versions, audited)
        self._forget_deleted_models()

    def _add(
        self,
        file: Path,
        name: str,
        reading: CohortReading,
        earlier: CohortSummary | None,
        idempotency: Idempotency,
        caller: Caller,
    ) -> CohortSummary:
        cohort = read_safely(load_cohort, file, reading)
        report = cohort.report
        assert report
        cohort_id = new_id()
        latest = self._store.cohorts.latest(earlier.first_version) if earlier else None
        if earlier and latest and latest.id != earlier.id:
            message = (
                f"This was made from version {earlier.version}, so it lacks the corrections made since, "
                f"up to version {latest.version}."
            )
            report["findings"].insert(0, {"variable": None, "kind": "older_version", "message": message})
        summary = CohortSummary(
            id=cohort_id,
            name=name,
            first_version=earlier.first_version if earlier else cohort_id,
            version=latest.version + 1 if latest else 1,
            rows=len(cohort),
            outcome=cohort.schema.outcome.name,
            **idempotency._asdict(),
        )
        audited = entry(caller, "cohort.create", cohort_id, version=summary.version)
        self._store.cohorts.add(summary, file, reading, cohort, report, audited)
        return summary
