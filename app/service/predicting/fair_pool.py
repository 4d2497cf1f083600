"""Threads for the callers who wait. They take turns, so that none can starve another."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, TypeAlias, TypeVar

from app.service.errors import Busy

Made = TypeVar("Made")
_Task: TypeAlias = tuple[Callable[[], Any], asyncio.Future[Any]]
_Done: TypeAlias = tuple[asyncio.Future[Any], Any, Exception | None]

_THREADS = 8
# Quick tasks share a turn, and so one change of threads.
_TURN_SECONDS = 0.008
_STAND_ASIDE_SECONDS = 0.010
# A request needs several rounds of the loop. While others are calling, a busy line leaves a gap for them.
_GAP_SECONDS = 0.003
_SHARED_SECONDS = 1


class FairPool:
    """Each line's tasks run one at a time, in order. After a turn, a line goes to the back.

    It is used from the event loop, which starts and ends every turn.
    """

    def __init__(self, most_waiting: int) -> None:
        self._most_waiting = most_waiting
        self._threads = ThreadPoolExecutor(_THREADS, "answer")
        self._lines: dict[Hashable, deque[_Task]] = {}
        self._last_line: Hashable = None
        self._shared_until = 0.0

    def run(self, line: Hashable, task: Callable[[], Made]) -> asyncio.Future[Made]:
        """A task that is cancelled before its turn never runs."""
        loop = asyncio.get_running_loop()
        if line != self._last_line:
            self._last_line = line
            self._shared_until = time.monotonic() + _SHARED_SECONDS
        if (waiting := self._lines.get(line)) is None:
            waiting = self._lines[line] = deque()
            # Later, so that all the requests that arrived together share the turn.
            loop.call_soon(self._start_turn, line)
        elif len(waiting) >= self._most_waiting:
            raise Busy("Too many predictions are waiting. Try again shortly.", retry_after=2)
        future: asyncio.Future[Made] = loop.create_future()
        waiting.append((task, future))
        return future

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _start_turn(self, line: Hashable) -> None:
        turn = self._threads.submit(_take_turn, self._lines[line])
        # The loop stands aside for a moment: two threads that fight for the interpreter are slower than one.
        if wait([turn], _STAND_ASIDE_SECONDS).done:
            self._end_turn(line, turn.result())
        else:
            asyncio.wrap_future(turn).add_done_callback(lambda slow: self._end_turn(line, slow.result()))

    def _end_turn(self, line: Hashable, done: list[_Done]) -> None:
        for future, made, error in done:
            if future.cancelled():
                continue
            if error:
                future.set_exception(error)
            else:
                future.set_result(made)
        if self._lines[line]:
            gap = _GAP_SECONDS if time.monotonic() < self._shared_until else 0
            asyncio.get_running_loop().call_later(gap, self._start_turn, line)
        else:
            del self._lines[line]


def _take_turn(waiting: deque[_Task]) -> list[_Done]:
    done: list[_Done] = []
    until = time.monotonic() + _TURN_SECONDS
    while waiting and (not done or time.monotonic() < until):
        task, future = waiting.popleft()
        try:
            done.append((future, None if future.cancelled() else task(), None))
        except StopIteration as error:
            # A future refuses this one error, which would leave the line without a next turn.
            fault = RuntimeError("A task raised StopIteration.")
            fault.__cause__ = error
            done.append((future, None, fault))
        except Exception as error:
            done.append((future, None, error))
    return done
