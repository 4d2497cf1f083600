"""Uploading, revising and deleting cohorts."""

from collections.abc import Sequence
from pathlib import Path

from anyio import to_thread

from app.service.access.audit_log import entry
from app.service.access.callers import Caller, Role
from app.service.modelling.answers import Statement, answer_questions, still_answered
from app.service.runtime.context import UseCases
from app.service.runtime.idempotency import Idempotency, idempotently
from app.service.runtime.uploads import on_disk, read_safely
from bedside.data import AnsweredQuestion, CohortReport, Schema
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
        report = await to_thread.run_sync(self._store.cohorts.report, cohort_id)
        return await self._revise(cohort_id, reading, report.get("answered", []), caller, idempotency_key)

    async def answer(
        self,
        cohort_id: str,
        statements: Sequence[Statement],
        caller: Caller,
        idempotency_key: str | None = None,
    ) -> CohortSummary:
        """The version that states these answers: a new one, unless the latest or this one already does."""
        caller.require(Role.MODEL)
        cohorts = self._store.cohorts
        earlier = await to_thread.run_sync(cohorts.reading, cohort_id)
        report = await to_thread.run_sync(cohorts.report, cohort_id)
        reading, answered = answer_questions(earlier, report, statements)
        summary = await to_thread.run_sync(cohorts.summary, cohort_id)
        if reading == earlier:
            return summary
        latest = await to_thread.run_sync(cohorts.latest, summary.first_version)
        if reading == await to_thread.run_sync(cohorts.reading, latest.id):
            return latest
        return await self._revise(cohort_id, reading, answered, caller, idempotency_key)

    async def _revise(
        self,
        cohort_id: str,
        reading: CohortReading,
        answered: Sequence[AnsweredQuestion],
        caller: Caller,
        idempotency_key: str | None,
    ) -> CohortSummary:
        def read_again(idempotency: Idempotency) -> CohortSummary:
            earlier = self._store.cohorts.summary(cohort_id)
            with on_disk(self._store.cohorts.file(cohort_id)) as file:
                return self._add(file, earlier.name, reading, earlier, idempotency, caller, answered)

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
        answered: Sequence[AnsweredQuestion] = (),
    ) -> CohortSummary:
        cohort = read_safely(load_cohort, file, reading)
        report = cohort.report
        assert report
        if kept := still_answered(answered, reading, report):
            report["answered"] = kept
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
