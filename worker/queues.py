"""One queue's Celery worker, with its pool of processes."""

import gc
import logging
import os
import signal
import socket
import time
from contextlib import suppress
from ctypes import c_double
from functools import cache
from math import inf
from multiprocessing.sharedctypes import RawValue

import redis
from celery import signals
from celery.apps.worker import Worker
from celery.worker import state

from bedside.methods.warmup import warm_up
from models.job import Queue
from worker.executors.broker import TASK, Broker, queue_name
from worker.logs import fields
from worker.runner import Runner
from worker.settings import Settings

log = logging.getLogger("bedside.worker")

# On a stop, jobs under way get this long before they go back in the queue. Docker kills after ten seconds.
_GRACE_SECONDS = 4


def work(settings: Settings, broker_url: str, queue: Queue) -> None:
    if queue == "long":
        os.nice(5)
    warm_up()
    broker = Broker(broker_url)
    # Shared with the pool's processes.
    leave_at = RawValue(c_double, inf)

    @cache
    def runner() -> Runner:
        # First called in a pool process, after the fork.
        return Runner.for_own_process(settings, leaving=lambda: time.monotonic() > leave_at.value)

    def run(job_id: str) -> None:
        follow_ups = runner().run(job_id)
        for ended in follow_ups.ended:
            # Whoever waits also polls.
            with suppress(redis.RedisError):
                broker.announce(ended)
        for message in follow_ups.ready:
            broker.send(message)

    def stop(*_: object) -> None:
        leave_at.value = min(leave_at.value, time.monotonic() + _GRACE_SECONDS)
        state.should_stop = 0

    class QueueWorker(Worker):  # type: ignore[misc]
        def install_platform_tweaks(self, _worker: object) -> None:
            # In place of Celery's handlers, which print plain text and wait for a job however long it takes.
            signal.signal(signal.SIGTERM, stop)

    # Unacknowledged until it ends, a long job keeps this worker from taking one that another could run.
    broker.celery.task(run, name=TASK, acks_late=queue == "long")
    # Celery leaves logging alone once this signal has a receiver.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: log.info("ready", extra=fields(queue=queue)), weak=False)
    worker = QueueWorker(
        app=broker.celery,
        hostname=f"{queue}-{os.getpid()}@{socket.gethostname()}",
        queues=[queue_name(queue)],
        pool="prefork",
        concurrency=settings.processes,
        quiet=True,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    )
    # Otherwise the collector writes to every object, and each forked process gets its own copy of them.
    gc.freeze()
    worker.start()
    raise SystemExit(worker.exitcode)
