"""The threads that compute answers while callers wait, shared so that no caller can starve another."""

import asyncio
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakValueDictionary

from app.service.errors import Busy

Made = TypeVar("Made")

_THREADS = 32
# With one, every answer waits for a round of the event loop, and a busy caller's throughput falls.
_THREADS_PER_CALLER = 4


@dataclass
class _CallerQueue:
    semaphore: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_THREADS_PER_CALLER))
    waiting: int = 0


class AnswerThreads:
    """A bounded executor with a semaphore for each caller. Use it from the event loop, which never blocks."""

    def __init__(self, max_waiting: int) -> None:
        self._max_waiting = max_waiting
        self._executor = ThreadPoolExecutor(_THREADS, "answer")
        self._queues: WeakValueDictionary[Hashable, _CallerQueue] = WeakValueDictionary()

    async def run(self, caller: Hashable, task: Callable[[], Made]) -> Made:
        """What the task returns, once fewer than the caller's share of the threads are busy.

        A task that is cancelled while it waits for that never runs.

        Raises:
            Busy: The caller has `max_waiting` tasks waiting already.
        """
        queue = self._queues.setdefault(caller, _CallerQueue())
        if queue.waiting >= self._max_waiting:
            raise Busy("Too many predictions are waiting. Try again shortly.", retry_after=2)
        queue.waiting += 1
        try:
            await queue.semaphore.acquire()
        finally:
            queue.waiting -= 1
        running = asyncio.get_running_loop().run_in_executor(self._executor, _call, task)
        # A thread cannot be stopped, so it counts against its caller until it ends, even if they give up.
        running.add_done_callback(lambda _: queue.semaphore.release())
        return await asyncio.shield(running)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


def _call(task: Callable[[], Made]) -> Made:
    try:
        return task()
    except StopIteration as error:
        # An asyncio future refuses this one error and never ends, which would hold the semaphore for good.
        raise RuntimeError("A task raised StopIteration.") from error
