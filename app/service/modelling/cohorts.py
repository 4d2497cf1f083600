"""Uploading, revising and deleting cohorts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, TypeAlias

from anyio import to_thread

from app.service.access.audit_log import entry
from app.service.access.callers import Caller, Role
from app.service.modelling.answers import Statement, answer_questions
from app.service.runtime.context import Context, UseCases
from app.service.runtime.idempotency import Idempotency, idempotently
from app.service.runtime.records import MAX_WAIT_SECONDS, JobRecords
from app.service.runtime.uploads import on_disk, read_safely
from bedside.data import AnsweredQuestion, CohortReport, Schema
from bedside.monitoring import with_rules_of
from bedside.tables import (
    CodeCount,
    CohortReading,
    Preview,
    ReadingOptions,
    load_cohort,
    read_column_names,
    read_sample,
)
from models.cohorts import CohortSummary
from models.fields import new_id
from models.jobs import Job, Kind, UploadJob
from models.paging import Page, Paging
from models.payloads import Upload
from worker.jobs.cohorts import new_version

# A version with events is still a job if the wait for it ran out. Both have the same id.
Version: TypeAlias = CohortSummary | UploadJob


class Uploads(JobRecords[UploadJob]):
    """The jobs that read cohorts with events."""

    kind = Kind.UPLOAD


class Cohorts(UseCases):
    def __init__(self, context: Context, uploads: Uploads) -> None:
        super().__init__(context)
        self._uploads = uploads

    async def upload(
        self,
        file: Path,
        name: str,
        reading: CohortReading,
        caller: Caller,
        idempotency_key: str | None = None,
        events: Sequence[IO[bytes]] = (),
        wait: float = MAX_WAIT_SECONDS,
        computed_by: Schema | None = None,
    ) -> Version:
        """A cohort's first version. `computed_by` is the model whose predictions the file's rows were."""
        caller.require(Role.MODEL)
        upload = Upload(name=name, reading=reading)

        def queue(idempotency: Idempotency) -> UploadJob:
            job: UploadJob = Job(kind=Kind.UPLOAD, caller=caller.id, payload=upload, **idempotency._asdict())
            return self._admission.queue_reading(
                job, caller, file, events, entry(caller, "cohort.create", job.id)
            )

        async def create(idempotency: Idempotency) -> Version:
            if events:
                return await self._admission.start_long(Kind.UPLOAD, caller, queue, idempotency)
            return await self._admission.read_file(
                self._add, file, upload, None, idempotency, caller, computed_by
            )

        body = [file, name, reading, *events]
        version = await idempotently("cohort", caller, idempotency_key, body, self._made_before, create)
        return await self._awaited(version, caller, wait)

    async def column_names(self, file: Path, options: ReadingOptions, caller: Caller) -> list[str]:
        caller.require(Role.MODEL)
        return await self._admission.read_file(read_safely, read_column_names, file, options)

    async def revise(
        self,
        cohort_id: str,
        reading: CohortReading,
        caller: Caller,
        idempotency_key: str | None = None,
        wait: float = MAX_WAIT_SECONDS,
    ) -> Version:
        """Read the same files again, as a new version. Models of earlier versions keep theirs."""
        caller.require(Role.MODEL)
        report = await to_thread.run_sync(self._store.cohorts.report, cohort_id)
        return await self._revise(
            cohort_id, reading, report.get("answered", []), caller, idempotency_key, wait
        )

    async def answer(
        self,
        cohort_id: str,
        statements: Sequence[Statement],
        caller: Caller,
        idempotency_key: str | None = None,
        wait: float = MAX_WAIT_SECONDS,
    ) -> Version:
        """The version that states these answers: a new one, unless the latest or this one already does."""
        caller.require(Role.MODEL)
        cohorts = self._store.cohorts
        earlier = await to_thread.run_sync(cohorts.reading, cohort_id)
        report = await to_thread.run_sync(cohorts.report, cohort_id)
        reading, answered = await to_thread.run_sync(answer_questions, earlier, report, statements)
        summary = await to_thread.run_sync(cohorts.summary, cohort_id)
        if reading == earlier:
            return summary
        latest = await to_thread.run_sync(cohorts.latest, summary.first_version)
        if reading == await to_thread.run_sync(cohorts.reading, latest.id):
            return latest
        return await self._revise(cohort_id, reading, answered, caller, idempotency_key, wait)

    async def _revise(
        self,
        cohort_id: str,
        reading: CohortReading,
        answered: Sequence[AnsweredQuestion],
        caller: Caller,
        idempotency_key: str | None,
        wait: float,
    ) -> Version:
        earlier = await to_thread.run_sync(self._store.cohorts.summary, cohort_id)
        upload = Upload(name=earlier.name, reading=reading, answered=tuple(answered))

        def read_again(idempotency: Idempotency) -> CohortSummary:
            cohorts = self._store.cohorts
            # Rules that its dictionary does not state came from a model, and go on to each version.
            computed_by = None if _states_rules(cohorts.reading(cohort_id)) else cohorts.schema(cohort_id)
            with on_disk(cohorts.file(cohort_id)) as file:
                return self._add(file, upload, earlier, idempotency, caller, computed_by)

        def queue(idempotency: Idempotency) -> UploadJob:
            job: UploadJob = Job(
                kind=Kind.UPLOAD,
                caller=caller.id,
                cohort=cohort_id,
                payload=upload,
                files=earlier.files,
                share_read=0,
                **idempotency._asdict(),
            )
            return self._admission.queue_long(job, caller, (), (), entry(caller, "cohort.create", job.id))

        async def create(idempotency: Idempotency) -> Version:
            if earlier.files:
                return await self._admission.start_long(Kind.UPLOAD, caller, queue, idempotency)
            return await self._admission.read_file(read_again, idempotency)

        body = [cohort_id, reading]
        version = await idempotently("revision", caller, idempotency_key, body, self._made_before, create)
        return await self._awaited(version, caller, wait)

    async def preview(self, cohort_id: str, reading: CohortReading, caller: Caller) -> Preview:
        """What a reading's dictionary gives for the cohort's first rows. Nothing is stored."""
        caller.require(Role.MODEL)
        cohorts = self._store.cohorts

        def compute() -> Preview:
            if cohorts.summary(cohort_id).files:
                return cohorts.sample(cohort_id).preview(reading)
            with on_disk(cohorts.file(cohort_id)) as file:
                return read_safely(read_sample, file, reading).preview(reading)

        preview = await self._admission.read_file(compute)
        await self._audit_log.commit(entry(caller, "cohort.preview", cohort_id))
        return preview

    def codes(self, cohort_id: str, caller: Caller) -> list[CodeCount]:
        """The codes among the first rows of a cohort that has events."""
        caller.require(Role.MODEL)
        return self._store.cohorts.sample(cohort_id).codes()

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

    def _made_before(self, idempotency_key: str) -> Version | None:
        store = self._store
        return store.cohorts.with_idempotency_key(idempotency_key) or store.jobs.with_idempotency_key(
            idempotency_key
        )

    async def _awaited(self, version: Version, caller: Caller, wait: float) -> Version:
        if isinstance(version, CohortSummary):
            return version
        job = await self._uploads.once_read(version, caller, wait)
        if not job.ended:
            return job
        job.require_done(Kind.UPLOAD)
        return await to_thread.run_sync(self._store.cohorts.summary, job.id)

    def _add(
        self,
        file: Path,
        upload: Upload,
        earlier: CohortSummary | None,
        idempotency: Idempotency,
        caller: Caller,
        computed_by: Schema | None,
    ) -> CohortSummary:
        cohort = read_safely(load_cohort, file, upload.reading)
        if computed_by and computed_by.has_rules and not _states_rules(upload.reading):
            cohort = replace(cohort, schema=with_rules_of(computed_by, cohort.schema))
        summary, report = new_version(new_id(), cohort, upload, earlier, self._store)
        summary = replace(summary, **idempotency._asdict())
        audited = entry(caller, "cohort.create", summary.id, version=summary.version)
        self._store.cohorts.add(summary, file, upload.reading, cohort, report, audited)
        return summary


def _states_rules(reading: CohortReading) -> bool:
    dictionary = reading.dictionary
    return bool(
        dictionary.outcome.eligible
        or any(each.formula or each.required for each in dictionary.variables.values())
    )
