"""Threads for the callers who wait. They take turns, so that none can starve another."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from app.service.errors import Busy

Made = TypeVar("Made")
_Task: TypeAlias = tuple[Callable[[], Any], asyncio.Future[Any]]
_Done: TypeAlias = tuple[asyncio.Future[Any], Any, Exception | None]

_THREADS = 8
# Quick tasks share a turn, and so one wake-up of the event loop.
_TURN_SECONDS = 0.004
_STAND_ASIDE_SECONDS = 0.005


class FairPool:
    """Each line's tasks run one at a time, in order. After a turn, a line goes to the back."""

    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._threads = ThreadPoolExecutor(_THREADS, "answer")
        self._lock = threading.Lock()
        self._lines: dict[Hashable, deque[_Task]] = {}

    def run(self, line: Hashable, task: Callable[[], Made]) -> asyncio.Future[Made]:
        """From the event loop. A task that is cancelled before its turn never runs."""
        loop = asyncio.get_running_loop()
        future: asyncio.Future[Made] = loop.create_future()
        with self._lock:
            if (waiting := self._lines.get(line)) is None:
                waiting = self._lines[line] = deque()
                # Later, so that all the requests that arrived together share the turn.
                loop.call_soon(self._start, line)
            elif len(waiting) >= self._most_waiting:
                raise Busy("Too many predictions are waiting. Try again shortly.", retry_after=2)
            waiting.append((task, future))
        return future

    def _start(self, line: Hashable) -> None:
        # The loop stands aside for a moment: two threads that fight for the interpreter are slower than one.
        with suppress(TimeoutError):
            self._threads.submit(self._take_turn, line).result(_STAND_ASIDE_SECONDS)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _take_turn(self, line: Hashable) -> None:
        with self._lock:
            waiting = self._lines[line]
        done: list[_Done] = []
        until = time.monotonic() + _TURN_SECONDS
        while not done or (waiting and time.monotonic() < until):
            task, future = waiting.popleft()
            try:
                done.append((future, None if future.cancelled() else task(), None))
            except Exception as error:
                done.append((future, None, error))
        future.get_loop().call_soon_threadsafe(_deliver, done)
        with self._lock:
            if waiting:
                self._threads.submit(self._take_turn, line)
            else:
                del self._lines[line]


def _deliver(done: list[_Done]) -> None:
    for future, made, error in done:
        if future.cancelled():
            continue
        if error:
            future.set_exception(error)
        else:
            future.set_result(made)
