"""The threads that compute answers while callers wait, shared so that no caller can starve another."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple, TypeVar

from app.service.errors import Busy

Made = TypeVar("Made")

_THREADS = 32
# Quick tasks share a time slice, and so one change of threads.
_SLICE_SECONDS = 0.008
_MAX_PAUSE_SECONDS = 0.010
# The pause is only for a caller who has had the server to themselves for this long.
_ALONE_SECONDS = 1


class _Task(NamedTuple):
    work: Callable[[], Any]
    future: asyncio.Future[Any]


class _Ended(NamedTuple):
    future: asyncio.Future[Any]
    made: Any = None
    error: BaseException | None = None


class AnswerThreads:
    """A bounded executor that runs each caller's tasks one at a time, in time slices. For the event loop.

    A second thread for one caller would only take the interpreter's lock from the other callers.
    """

    def __init__(self, max_waiting: int) -> None:
        self._max_waiting = max_waiting
        self._executor = ThreadPoolExecutor(_THREADS, "answer")
        # For each caller who has a slice under way or about to start, the tasks that have not begun.
        self._waiting: dict[Hashable, deque[_Task]] = {}
        self._last_caller: Hashable = None
        self._shared_until = 0.0

    async def run(self, caller: Hashable, task: Callable[[], Made]) -> Made:
        """What the task returns, once the caller's earlier tasks have ended.

        A task that is cancelled while it waits for that never runs.

        Raises:
            Busy: The caller has `max_waiting` tasks waiting already.
        """
        loop = asyncio.get_running_loop()
        if caller != self._last_caller:
            self._last_caller = caller
            self._shared_until = time.monotonic() + _ALONE_SECONDS
        if caller not in self._waiting:
            self._waiting[caller] = deque()
            # Later, so that the requests that arrived together share the slice.
            loop.call_soon(self._start_slice, caller)
        elif len(self._waiting[caller]) >= self._max_waiting:
            raise Busy("Too many predictions are waiting. Try again shortly.", retry_after=2)
        future: asyncio.Future[Made] = loop.create_future()
        self._waiting[caller].append(_Task(task, future))
        return await future

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _start_slice(self, caller: Hashable) -> None:
        running = self._executor.submit(_run_slice, self._waiting[caller])
        # Two threads that fight for the interpreter's lock are much slower than one, so the loop pauses for
        # a lone caller. With several, such pauses would add up and stall it.
        is_alone = len(self._waiting) == 1 and time.monotonic() > self._shared_until
        if is_alone and wait([running], _MAX_PAUSE_SECONDS).done:
            self._end_slice(caller, running.result())
        else:
            asyncio.wrap_future(running).add_done_callback(
                lambda slow: self._end_slice(caller, slow.result())
            )

    def _end_slice(self, caller: Hashable, ended: list[_Ended]) -> None:
        for future, made, error in ended:
            if future.cancelled():
                continue
            if error:
                future.set_exception(error)
            else:
                future.set_result(made)
        if self._waiting[caller]:
            asyncio.get_running_loop().call_soon(self._start_slice, caller)
        else:
            del self._waiting[caller]


def _run_slice(waiting: deque[_Task]) -> list[_Ended]:
    """How each task ended, for the first that waits and any others that start within the slice."""
    ended: list[_Ended] = []
    until = time.monotonic() + _SLICE_SECONDS
    while waiting and (not ended or time.monotonic() < until):
        work, future = waiting.popleft()
        try:
            ended.append(_Ended(future, None if future.cancelled() else work()))
        except StopIteration as error:
            # An asyncio future refuses this one error, and would never end.
            fault = RuntimeError("A task raised StopIteration.")
            fault.__cause__ = error
            ended.append(_Ended(future, error=fault))
        except Exception as error:
            ended.append(_Ended(future, error=error))
    return ended
