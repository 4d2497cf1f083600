"""Waking the callers who wait for a job to end."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

# A waiter can miss its wake-up: the broker may be down, or another server may have run the job.
POLL_SECONDS = 0.5


class Waiters:
    def __init__(self) -> None:
        self._waiting: dict[str, list[tuple[asyncio.AbstractEventLoop, asyncio.Event]]] = {}
        # The caller of each job that this process has just queued, and has not heard the end of.
        self._just_queued: dict[str, str] = {}

    def expect(self, job_id: str, caller_id: str) -> None:
        """Remember a job for a moment, so that its caller's first poll need not read it before waiting."""
        self._just_queued[job_id] = caller_id
        asyncio.get_running_loop().call_later(POLL_SECONDS, self._just_queued.pop, job_id, None)

    def is_expected(self, job_id: str, caller_id: str) -> bool:
        """Whether this caller has just queued the job here, and no word of its end has come."""
        return self._just_queued.get(job_id) == caller_id

    @contextmanager
    def watch(self, job_id: str) -> Iterator[asyncio.Event]:
        waiter = asyncio.get_running_loop(), asyncio.Event()
        self._waiting.setdefault(job_id, []).append(waiter)
        try:
            yield waiter[1]
        finally:
            self._waiting[job_id].remove(waiter)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    def wake(self, job_id: str) -> None:
        """Wake those who watch a job. Safe from any thread."""
        # First, so that a caller who starts to watch meanwhile is either woken or reads the job.
        self._just_queued.pop(job_id, None)
        for loop, event in list(self._waiting.get(job_id, ())):
            loop.call_soon_threadsafe(event.set)
