"""Run numbered tasks on every core, when there is enough work to pay for the processes."""

import multiprocessing
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from time import perf_counter
from typing import Any, TypeVar

from worker.children import follow_parent, usable_cores

Done = TypeVar("Done")

_WORTH_A_POOL_SECONDS = 0.5
_AHEAD = 16
# A forked worker starts in milliseconds, with the cohort and the loaded kernels. Only Linux forks safely.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"

_task: Callable[[int], Any]


def spread(
    task: Callable[[int], Done], count: int, workers: int | None, large: bool = False
) -> Iterator[Done]:
    """Yield `task(0)`, `task(1)`, … in order. `task` must pickle, and must not use Polars, which cannot fork.

    Unless the job is known to be `large`, it starts here, and moves to a pool if its pace calls for one.
    """
    workers = workers or usable_cores()
    started = perf_counter()
    for index in range(count):
        if index == 1:
            started = perf_counter()  # The first task also loads code, so it says little about the rest.
        left = count - index
        slow = index > 1 and (perf_counter() - started) / (index - 1) * left > _WORTH_A_POOL_SECONDS
        if (large or slow) and min(workers, left) > 1:
            yield from _in_pool(task, range(index, count), min(workers, left))
            return
        yield task(index)


def _in_pool(task: Callable[[int], Done], indices: range, workers: int) -> Iterator[Done]:
    context = multiprocessing.get_context(_START_METHOD)
    pool = ProcessPoolExecutor(workers, context, initializer=_start_worker, initargs=(task,))
    try:
        # Workers run only so far ahead, so that results do not pile up behind a slow reader.
        pending: deque[Future[Done]] = deque()
        for index in indices:
            pending.append(pool.submit(_run, index))
            if len(pending) > _AHEAD * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BaseException:
        # After Ctrl-C, a fault or a closed pipe, nobody wants to wait for the tasks in hand.
        for worker in multiprocessing.active_children():
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(task: Callable[[int], Any]) -> None:
    global _task
    _task = task
    follow_parent()


def _run(index: int) -> Any:
    return _task(index)
