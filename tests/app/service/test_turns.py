import asyncio
import threading
import time

import pytest

from app.service.access.callers import Caller, Role
from app.service.access.rates import Rates
from app.service.errors import Busy
from app.service.predicting import fair_pool
from app.service.predicting.fair_pool import FairPool
from models.jobs import Kind, Message
from worker.settings import Settings


def test_a_caller_does_not_wait_behind_another_s_backlog(monkeypatch):
    monkeypatch.setattr(fair_pool, "_THREADS", 1)
    monkeypatch.setattr(fair_pool, "_TURN_SECONDS", 0.002)
    order, gate = [], threading.Event()

    def task(name):
        gate.wait()
        time.sleep(0.003)
        order.append(name)

    async def ask():
        pool = FairPool(most_waiting=100)
        asked = [pool.run(name, lambda name=name: task(name)) for name in ["busy"] * 30 + ["quiet"]]
        gate.set()
        await asyncio.gather(*asked)

    asyncio.run(ask())
    assert (order.index("quiet"), len(order)) == (1, 31)


def test_the_pool_bounds_each_line_passes_on_errors_and_skips_what_was_given_up():
    ran, gate = [], threading.Event()

    async def ask():
        pool, started = FairPool(most_waiting=2), threading.Event()
        first = pool.run("a", lambda: (started.set(), gate.wait()))
        await asyncio.to_thread(started.wait)
        given_up, failing = pool.run("a", lambda: ran.append(1)), pool.run("a", lambda: 1 / 0)
        with pytest.raises(Busy):
            pool.run("a", int)
        assert await pool.run("b", lambda: 7) == 7
        given_up.cancel()
        gate.set()
        await first
        with pytest.raises(ZeroDivisionError):
            await failing

    asyncio.run(ask())
    assert not ran


def test_a_task_that_raises_stop_iteration_fails_and_its_line_goes_on():
    async def ask():
        pool = FairPool(most_waiting=2)
        async with asyncio.timeout(5):
            with pytest.raises(RuntimeError):
                await pool.run("a", lambda: next(iter(())))
            assert await pool.run("a", lambda: 7) == 7

    asyncio.run(ask())


def test_a_caller_s_heavy_requests_go_one_at_a_time_and_hold_up_no_other_s():
    rates, order = Rates(Settings()), []

    async def request(name):
        async with rates.throttle_large_body(Caller(name, name, Role.PREDICT)):
            order.append(name)
            await asyncio.sleep(0.01)
            order.append(f"/{name}")

    async def ask():
        await asyncio.gather(*map(request, "aab"))

    asyncio.run(ask())
    assert order[:2] == ["a", "b"]
    assert [step for step in order if "a" in step] == ["a", "/a", "a", "/a"]


def test_a_backlog_lowers_a_job_s_place_but_a_fit_still_goes_before_any_part():
    first, crowded = (Message("", Kind.CHUNK, behind).priority for behind in (0, 20))
    assert Message("", Kind.MODEL, behind=10_000).priority < first < crowded
