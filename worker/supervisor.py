"""`bedside worker`: a Celery worker for each queue, and a sweeper."""

import os
import signal
import time
from collections.abc import Sequence
from ctypes import c_double
from math import inf
from multiprocessing.connection import wait
from multiprocessing.sharedctypes import RawValue
from pathlib import Path

from models.job import Queue
from models.store import Store
from worker.children import spawn
from worker.executors.broker import CeleryExecutor
from worker.periodic import Periodic
from worker.settings import Settings
from worker.stopping import STOP_SIGNALS, notice_stop_signals, stopping
from worker.sweeper import Sweeper

_HEALTH_SECONDS = 2
# On a stop, jobs under way get this long before they go back in the queue. Docker kills after ten seconds.
_GRACE_SECONDS = 4


def supervise(
    settings: Settings, store: Store, broker_url: str, queues: Sequence[Queue], health_file: Path | None
) -> int:
    """Run until told to stop, or until a queue's worker dies. Returns the exit status.

    Each queue has its own Celery worker because one pool would let long jobs fill every process.
    """
    leave_at = RawValue(c_double, inf)
    workers = [spawn(_work, settings, broker_url, queue, leave_at) for queue in queues]

    def stop(*_: object) -> None:
        leave_at.value = min(leave_at.value, time.monotonic() + _GRACE_SECONDS)
        for worker in workers:
            worker.terminate()

    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, stop)
    notice_stop_signals()
    executor = CeleryExecutor(broker_url)
    chores: list[Sweeper | Periodic] = [Sweeper(settings, store, executor)]
    if health_file:
        chores.append(Periodic("health", _HEALTH_SECONDS, lambda: _vouch(store, executor, health_file)))

    while not (stopping.is_set() or wait([worker.sentinel for worker in workers], timeout=0.2)):
        pass
    status = 0 if stopping.is_set() else 1
    stop()
    for worker in workers:
        # One that is waiting on a silent database or broker cannot hand its job back. Its lease will.
        worker.join(max(0, leave_at.value + _GRACE_SECONDS - time.monotonic()))
        if worker.pid and worker.is_alive():
            os.killpg(worker.pid, signal.SIGKILL)
    for chore in chores:
        chore.stop()
    executor.close()
    return status


def _work(settings: Settings, broker_url: str, queue: Queue, leave_at: c_double) -> None:
    # Imported in the child alone, so that the supervisor stays small.
    from worker.queues import work

    work(settings, broker_url, queue, leave_at)


def _vouch(store: Store, executor: CeleryExecutor, health_file: Path) -> None:
    store.database.ping()
    executor.count_messages("quick")
    health_file.touch()
