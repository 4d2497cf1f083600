"""`bedside worker`: a Celery worker for each lane, and a sweeper."""

import logging
import os
import signal
import socket
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from multiprocessing.connection import wait

import redis
from celery import signals

from models.warmup import warm_up
from store.job import Lane
from store.store import Store
from worker.children import spawn
from worker.executors.broker import TASK, Broker, CeleryExecutor, queue_name
from worker.logs import fields
from worker.runner import Runner
from worker.settings import Settings
from worker.sweeper import Sweeper

log = logging.getLogger("bedside.worker")


def supervise(settings: Settings, store: Store, broker_url: str, lanes: Sequence[Lane]) -> int:
    """Run until told to stop, or until a lane's worker dies. Returns the exit status.

    Each lane has its own Celery worker because one pool would let long jobs fill every process.
    """
    # Compile once here, so that the workers find the kernels on disk.
    warm_up()
    workers = [spawn(_work, settings, broker_url, lane) for lane in lanes]
    executor = CeleryExecutor(broker_url)
    sweeper = Sweeper(settings, store, executor)

    def stop(*_: object) -> None:
        # Celery's warm shutdown: jobs under way finish, and no more are taken.
        for worker in workers:
            worker.terminate()

    for stop_signal in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop_signal, stop)
    wait([worker.sentinel for worker in workers])
    stop()
    for worker in workers:
        worker.join()
    sweeper.stop()
    executor.close()
    return int(any(worker.exitcode not in (0, -signal.SIGTERM) for worker in workers))


def _work(settings: Settings, broker_url: str, lane: Lane) -> None:
    if lane == "long":
        os.nice(5)
    warm_up()
    broker = Broker(broker_url)

    @cache
    def runner() -> Runner:
        # First called in a pool process, after the fork.
        return Runner.for_own_process(settings)

    def run(job_id: str) -> None:
        aftermath = runner().run(job_id)
        for ended in aftermath.ended:
            # Whoever waits also polls.
            with suppress(redis.RedisError):
                broker.announce(ended)
        for ticket in aftermath.ready:
            broker.send(ticket)

    broker.celery.task(run, name=TASK)
    # Celery leaves logging alone once this signal has a receiver.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: log.info("ready", extra=fields(lane=lane)), weak=False)
    worker = broker.celery.Worker(
        hostname=f"{lane}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue_name(lane)],
        pool="prefork",
        concurrency=settings.processes,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    worker.start()
    raise SystemExit(worker.exitcode)
