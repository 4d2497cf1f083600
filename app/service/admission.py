"""Accepting work: only as much as can be done, and stored before anyone is told."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, cast

from anyio import CapacityLimiter, to_thread

from app.service.access.audit_log import AuditLog, entry
from app.service.access.callers import Caller
from app.service.errors import Busy
from app.service.idempotency import Idempotency, idempotently
from app.service.ttl_cache import TtlCache
from models.blobs import Blob
from models.database import Write
from models.job import AnyJob
from models.prediction import Prediction
from models.predictions import queued
from models.store import Store
from models.work import Kind
from worker.executors.executor import Executor
from worker.settings import Settings

Read = TypeVar("Read")
SomeJob = TypeVar("SomeJob", bound=AnyJob)

# Reading a file takes several times its size in memory.
_FILES_AT_ONCE = 2


class Admission:
    def __init__(self, settings: Settings, store: Store, executor: Executor, audit_log: AuditLog) -> None:
        self._settings, self._store, self._executor, self._audit_log = settings, store, executor, audit_log
        self._readers = CapacityLimiter(_FILES_AT_ONCE)
        # A list, so that what this process adds is counted before the next look at the database.
        self._queued = TtlCache(lambda _: [store.claims.backlog("quick").waiting])

    async def queue_prediction(self, prediction: Prediction, caller: Caller) -> None:
        waiting = await self._queued.get("quick")
        if waiting[0] >= self._settings.max_queued:
            raise Busy("Too many predictions are waiting. Try again shortly.", retry_after=2)
        waiting[0] += 1
        job, rows = queued(prediction)
        await self._audit_log.commit(*rows, entry(caller, "prediction.create", prediction.id))
        self._executor.enqueue(job.message)

    async def accept_long(
        self,
        kind: Kind,
        caller: Caller,
        idempotency_key: str | None,
        body: Any,
        start: Callable[[Idempotency], SomeJob],
    ) -> SomeJob:
        """Run `start`, which ends by calling `queue_long`, unless this is a repeat or there is no room."""

        def start_if_room(idempotency: Idempotency) -> SomeJob:
            if self._store.jobs.count_open_long() >= self._settings.max_long_jobs:
                raise Busy(
                    "Too many fits, batches and evaluations are waiting. Try again later.", retry_after=30
                )
            return start(idempotency)

        run = self.read_file if kind == Kind.BATCH else to_thread.run_sync
        find = cast(Callable[[str], SomeJob | None], self._store.jobs.with_idempotency_key)
        return await idempotently(
            kind, caller, idempotency_key, body, find, lambda idempotency: run(start_if_room, idempotency)
        )

    def queue_long(
        self,
        job: SomeJob,
        caller: Caller,
        parts: Sequence[AnyJob] = (),
        blobs: Iterable[tuple[AnyJob, Mapping[str, Blob]]] = (),
        *also: Write,
    ) -> SomeJob:
        runnable: Sequence[AnyJob] = [] if job.ended else parts or [job]
        for each in runnable:
            each.ready_at = job.created_at
        self._store.jobs.add([job, *parts], blobs, entry(caller, f"{job.kind}.create", job.id), *also)
        for each in runnable:
            self._executor.enqueue(each.message)
        return job

    async def read_file(self, read: Callable[..., Read], *arguments: Any) -> Read:
        """Uploads take turns, so that several large ones cannot exhaust the server's memory."""
        return await to_thread.run_sync(read, *arguments, limiter=self._readers)
