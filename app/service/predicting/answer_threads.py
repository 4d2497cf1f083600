"""The threads that compute answers while callers wait, shared so that no caller can starve another."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from app.service.errors import Busy

Made = TypeVar("Made")

_THREADS = 32


class AnswerThreads:
    """A bounded executor that runs each caller's tasks one at a time. The event loop never waits on it.

    A second thread for one caller would only take the interpreter's lock from the other callers. The thread
    that ends a task starts the next, so a busy caller does not wait for the event loop between them.
    """

    def __init__(self, max_waiting: int) -> None:
        self._max_waiting = max_waiting
        self._executor = ThreadPoolExecutor(_THREADS, "answer")
        self._lock = threading.Lock()
        # For each caller who has a task in the executor, the tasks that wait behind it.
        self._waiting: dict[Hashable, deque[Callable[[], None]]] = {}

    async def run(self, caller: Hashable, task: Callable[[], Made]) -> Made:
        """What the task returns, once the caller's earlier tasks have ended.

        A task that is cancelled while it waits for that never runs.

        Raises:
            Busy: The caller has `max_waiting` tasks waiting already.
        """
        future: Future[Made] = Future()
        work = partial(_fulfil, future, task)
        with self._lock:
            if caller not in self._waiting:
                self._executor.submit(self._run_and_start_next, caller, work)
                self._waiting[caller] = deque()
            elif len(self._waiting[caller]) < self._max_waiting:
                self._waiting[caller].append(work)
            else:
                raise Busy("Too many predictions are waiting. Try again shortly.", retry_after=2)
        return await asyncio.wrap_future(future)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _run_and_start_next(self, caller: Hashable, work: Callable[[], None]) -> None:
        work()
        with self._lock:
            if self._waiting[caller]:
                # To the back of the executor's queue, behind the other callers.
                self._executor.submit(self._run_and_start_next, caller, self._waiting[caller].popleft())
            else:
                del self._waiting[caller]


def _fulfil(future: Future[Made], task: Callable[[], Made]) -> None:
    """Run the task and give its result or its error to the future, unless that has been cancelled."""
    if not future.set_running_or_notify_cancel():
        return
    try:
        future.set_result(task())
    except StopIteration as error:
        # An asyncio future refuses this one error, and would never end.
        fault = RuntimeError("A task raised StopIteration.")
        fault.__cause__ = error
        future.set_exception(fault)
    except BaseException as error:
        future.set_exception(error)
