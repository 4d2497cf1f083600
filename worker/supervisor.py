"""`bedside worker`: a Celery worker for each queue, and a sweeper."""

import signal
from collections.abc import Sequence
from multiprocessing.connection import wait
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


def supervise(
    settings: Settings, store: Store, broker_url: str, queues: Sequence[Queue], health_file: Path | None
) -> int:
    """Run until told to stop, or until a queue's worker dies. Returns the exit status.

    Each queue has its own Celery worker because one pool would let long jobs fill every process.
    """
    workers = [spawn(_work, settings, broker_url, queue) for queue in queues]

    def stop(*_: object) -> None:
        for worker in workers:
            worker.terminate()

    for stop_signal in STOP_SIGNALS:
        signal.signal(stop_signal, stop)
    notice_stop_signals()
    executor = CeleryExecutor(broker_url)
    chores: list[Sweeper | Periodic] = [Sweeper(settings, store, executor)]
    if health_file:
        chores.append(Periodic("health", _HEALTH_SECONDS, lambda: _vouch(store, executor, health_file)))

    wait([worker.sentinel for worker in workers])
    status = 0 if stopping.is_set() else 1
    stop()
    for worker in workers:
        worker.join()
    for chore in chores:
        chore.stop()
    executor.close()
    return status


def _work(settings: Settings, broker_url: str, queue: Queue) -> None:
    # Imported in the child alone, so that the supervisor stays small.
    from worker.queues import work

    work(settings, broker_url, queue)


def _vouch(store: Store, executor: CeleryExecutor, health_file: Path) -> None:
    store.database.ping()
    executor.count_messages("quick")
    health_file.touch()
