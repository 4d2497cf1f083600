"""What can be done with a job of any kind: read it, wait for it, list, cancel and delete."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from anyio import to_thread

from app.service.access.audit_log import AuditLog, entry
from app.service.access.callers import Caller, Role
from app.service.idempotency import validation_key
from app.service.privacy import withhold_small_groups
from app.service.ttl_cache import settle
from app.service.waiters import Waiters
from models.errors import Conflict, NotFound
from models.job import Job, Kind
from models.pages import Page, Paging
from models.store import Store
from worker.model_cache import ModelCache
from worker.settings import Settings
from worker.stopping import stopping

MOST_WAIT_SECONDS = 300

# A waiter can miss its wake-up: the broker may be down, or another server may have run the job.
_POLL_SECONDS = 0.5
# These are about a caller's own patients. Models and evaluations are shared among modellers.
_PERSONAL = (Kind.PREDICTION, Kind.BATCH)


def role_for(kind: Kind) -> Role:
    return Role.PREDICT if kind in _PERSONAL else Role.MODEL


class Jobs:
    def __init__(
        self, settings: Settings, store: Store, model_cache: ModelCache, audit_log: AuditLog, waiters: Waiters
    ) -> None:
        self._settings, self._store, self._model_cache = settings, store, model_cache
        self._audit_log, self._waiters = audit_log, waiters

    async def read(self, kind: Kind, job_id: str, caller: Caller, wait: float = 0) -> Job:
        """The job once it has ended, or as it stands after `wait` seconds."""
        deadline = time.monotonic() + min(wait, MOST_WAIT_SECONDS)
        with self._waiters.watch(job_id) as woken:
            job = await to_thread.run_sync(self.find, kind, job_id, caller)
            if kind == Kind.PREDICTION:
                # It shows the patient however it stands, so this commit can overlap the worker's work.
                await self._audit_log.commit(entry(caller, f"{kind}.read", job_id))
            while not (job.ended or stopping.is_set()) and (left := deadline - time.monotonic()) > 0:
                with suppress(TimeoutError):
                    await asyncio.wait_for(woken.wait(), min(left, _POLL_SECONDS))
                woken.clear()
                job = await to_thread.run_sync(self.find, kind, job_id, caller)
        if job.ended and kind != Kind.PREDICTION:
            await self._audit_log.commit(entry(caller, f"{kind}.read", job_id))
        return self.shown(job, caller)

    def page(
        self, kind: Kind, paging: Paging, caller: Caller, results: bool = False, **equal: str | None
    ) -> Page[Job]:
        """`equal` filters by `cohort`, `model` or `status`."""
        caller.require(role_for(kind))
        page = self._store.jobs.page(kind, paging, results, **equal, caller=_only_owner(kind, caller))
        self._audit_log.record(caller, f"{kind}.list")
        return Page([self.shown(job, caller) for job in page.items], page.next)

    def cancel(self, kind: Kind, job_id: str, caller: Caller) -> Job:
        self.find(kind, job_id, caller)
        self._store.claims.cancel(job_id)
        job = self.find(kind, job_id, caller)
        if job.status != "cancelled":
            raise Conflict(f"This {kind} cannot be cancelled: it has ended, and its status is {job.status}.")
        self._audit_log.record(caller, f"{kind}.cancel", job_id)
        self._waiters.wake(job_id)
        return job

    def delete(self, kind: Kind, job_id: str, caller: Caller) -> None:
        job = self.find(kind, job_id, caller)
        if (
            job.result
            and job.model
            and job.replay_key == validation_key(job.model)
            and self._store.services.of_model(job.model)
        ):
            raise Conflict("This is a published model's own cross-validation. Withdraw its services first.")
        self._store.jobs.delete(job_id)
        self._audit_log.record(caller, f"{kind}.delete", job_id)
        self._store.database.scrub()
        if kind == Kind.MODEL:
            self._model_cache.forget_deleted()
            settle()

    def find(self, kind: Kind, job_id: str, caller: Caller) -> Job:
        """For other use cases: checked, but neither audited nor withheld."""
        caller.require(role_for(kind))
        job = self._store.jobs.get(kind, job_id)
        if _only_owner(kind, caller) not in (None, job.caller):
            raise NotFound(f"There is no {kind} {job_id}.")
        return job

    def find_done(self, kind: Kind, job_id: str, caller: Caller) -> Job:
        return require_done(self.find(kind, job_id, caller))

    def shown(self, job: Job, caller: Caller) -> Job:
        if job.kind != Kind.PREDICTION or job.result is None or caller.has(Role.MODEL):
            return job
        return replace(job, result=withhold_small_groups(job.result, self._settings.smallest_group))


def require_done(job: Job) -> Job:
    if job.status == "done":
        return job
    remedy = job.error or "" if job.ended else "Poll it until its status is done."
    raise Conflict(
        f"The {job.kind} {job.id} cannot be used: its status is {job.shown_status}. {remedy}".strip()
    )


def _only_owner(kind: Kind, caller: Caller) -> str | None:
    return caller.id if kind in _PERSONAL and not caller.has(Role.ADMIN) else None
