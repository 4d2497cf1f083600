"""Accepting work: only as much as can be done, and stored before anyone is told."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread

from app.service.access.audit_log import AuditLog, entry
from app.service.access.callers import Caller
from app.service.errors import Busy
from app.service.idempotency import Replay, once
from app.service.ttl_cache import Recent
from models.blobs import Blob
from models.job import Job, Kind
from models.jobs import job_row
from models.store import Store
from worker.executors.executor import Executor
from worker.settings import Settings

Read = TypeVar("Read")

# Reading a file takes several times its size in memory.
_FILES_AT_ONCE = 2


class Admission:
    def __init__(self, settings: Settings, store: Store, executor: Executor, audit_log: AuditLog) -> None:
        self._settings, self._store, self._executor, self._audit_log = settings, store, executor, audit_log
        self._readers = CapacityLimiter(_FILES_AT_ONCE)
        # A list, so that what this process adds is counted before the next look at the database.
        self._queued = Recent(lambda _: [store.claims.backlog("quick").waiting])

    async def queue_prediction(self, job: Job, caller: Caller) -> None:
        queued = await self._queued.get("quick")
        if queued[0] >= self._settings.max_queued:
            raise Busy("Too many predictions are waiting. Try again shortly.", retry_after=2)
        queued[0] += 1
        job.ready_at = job.created_at
        await self._audit_log.commit(job_row(job), entry(caller, "prediction.create", job.id))
        self._executor.submit(job.ticket)

    async def accept_long(
        self,
        kind: Kind,
        caller: Caller,
        idempotency_key: str | None,
        body: Any,
        start: Callable[[Replay], Job],
    ) -> Job:
        """Run `start`, which ends by calling `queue_long`, unless this is a replay or there is no room."""

        def start_if_room(replay: Replay) -> Job:
            if self._store.jobs.count_open_long() >= self._settings.max_long_jobs:
                raise Busy(
                    "Too many fits, batches and evaluations are waiting. Try again later.", retry_after=30
                )
            return start(replay)

        run = self.read_file if kind == Kind.BATCH else to_thread.run_sync
        find = self._store.jobs.replayed
        return await once(
            kind, caller, idempotency_key, body, find, lambda replay: run(start_if_room, replay)
        )

    def queue_long(
        self,
        job: Job,
        caller: Caller,
        parts: Sequence[Job] = (),
        blobs: Iterable[tuple[Job, Mapping[str, Blob]]] = (),
    ) -> Job:
        runnable = [] if job.ended else parts or [job]
        for each in runnable:
            each.ready_at = job.created_at
        self._store.jobs.add([job, *parts], blobs, entry(caller, f"{job.kind}.create", job.id))
        for each in runnable:
            self._executor.submit(each.ticket)
        return job

    async def read_file(self, read: Callable[..., Read], *arguments: Any) -> Read:
        """Uploads take turns, so that several large ones cannot exhaust the server's memory."""
        return await to_thread.run_sync(read, *arguments, limiter=self._readers)
