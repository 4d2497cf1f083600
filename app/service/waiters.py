"""Waking the requests that wait for a job."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Waiters:
    def __init__(self) -> None:
        self._waiting: dict[str, list[tuple[asyncio.AbstractEventLoop, asyncio.Event]]] = {}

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
        """Safe from any thread."""
        for loop, event in list(self._waiting.get(job_id, ())):
            loop.call_soon_threadsafe(event.set)
