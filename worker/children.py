"""Child processes that never outlive their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.context import SpawnProcess
from typing import Any

from worker.logs import configure_logs


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spawn(target: Callable[..., None], *arguments: object) -> SpawnProcess:
    """Spawned, not forked: the parent has threads and open connections."""
    process = multiprocessing.get_context("spawn").Process(target=_run, args=(target, arguments))
    process.start()
    return process


def _run(target: Callable[..., None], arguments: tuple[Any, ...]) -> None:
    follow_parent()
    configure_logs()
    target(*arguments)


def follow_parent() -> None:
    # Ctrl-C reaches the whole process group; the parent decides what stops, and in which order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent()


def exit_with_parent() -> None:
    """Even if the parent is killed outright. Does nothing in a process that we did not spawn."""
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os._exit(1)

        threading.Thread(target=watch, daemon=True).start()
