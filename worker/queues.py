"""One queue's Celery worker, with its pool of processes."""

import logging
import os
import socket
import time
from contextlib import suppress
from ctypes import c_double
from functools import cache

import redis
from celery import signals
from celery.apps.worker import Worker

from bedside.explain import warm_up
from models.job import Queue
from worker.executors.broker import TASK, Broker, queue_name
from worker.logs import fields
from worker.runner import Runner
from worker.settings import Settings

log = logging.getLogger("bedside.worker")


def work(settings: Settings, broker_url: str, queue: Queue, leave_at: c_double) -> None:
    """Jobs still under way at `leave_at`, which the supervisor sets, go back in the queue."""
    # Out of reach of the terminal's signals: on a hang-up, Celery would start the whole command again.
    os.setpgrp()
    if queue == "long":
        os.nice(5)
    warm_up()
    broker = Broker(broker_url)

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

    # Unacknowledged until it ends, a long job keeps this worker from taking one that another could run.
    broker.celery.task(run, name=TASK, acks_late=queue == "long")
    # Celery leaves logging alone once this signal has a receiver.
    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(lambda **_: log.info("ready", extra=fields(queue=queue)), weak=False)
    worker = Worker(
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
    worker.start()
    raise SystemExit(worker.exitcode)
