import asyncio
import threading
from concurrent.futures import wait
from functools import partial

import pytest

from app.service.errors import Busy
from app.service.predicting import answer_threads
from app.service.predicting.answer_threads import AnswerThreads


def start(threads, caller, task):
    return asyncio.create_task(threads.run(caller, task))


def test_a_caller_does_not_wait_behind_another_s_backlog(monkeypatch):
    monkeypatch.setattr(answer_threads, "_THREADS", 1)
    monkeypatch.setattr(answer_threads, "_SLICE_SECONDS", 0)
    order = []
    gate = threading.Event()

    def note(name):
        gate.wait(10)
        order.append(name)

    async def ask():
        threads = AnswerThreads(max_waiting=100)
        names = ["busy"] * 30 + ["quiet"]
        asked = [start(threads, name, partial(note, name)) for name in names]
        await asyncio.sleep(0)
        gate.set()
        await asyncio.gather(*asked)

    asyncio.run(ask())
    assert (order.index("quiet"), len(order)) == (1, 31)


def test_a_queue_is_bounded_passes_on_errors_and_skips_what_was_given_up():
    ran = []
    started = threading.Event()
    gate = threading.Event()

    async def ask():
        threads = AnswerThreads(max_waiting=2)
        first = start(threads, "a", lambda: started.set() or gate.wait(10))
        await asyncio.to_thread(started.wait)
        given_up = start(threads, "a", lambda: ran.append(1))
        failing = start(threads, "a", lambda: 1 / 0)
        await asyncio.sleep(0)
        with pytest.raises(Busy):
            await threads.run("a", int)
        assert await threads.run("b", lambda: 7) == 7
        given_up.cancel()
        await asyncio.wait([given_up])
        gate.set()
        assert await first
        with pytest.raises(ZeroDivisionError):
            await failing

    asyncio.run(ask())
    assert not ran


def test_a_caller_who_gives_up_gets_no_second_thread_while_the_first_still_runs():
    started = threading.Event()
    gate = threading.Event()

    async def ask():
        threads = AnswerThreads(max_waiting=2)
        first = start(threads, "a", lambda: started.set() or gate.wait(10))
        await asyncio.to_thread(started.wait)
        first.cancel()
        second = start(threads, "a", gate.is_set)
        await asyncio.wait([second], timeout=0.05)
        gate.set()
        assert await second

    asyncio.run(ask())


def test_a_task_that_raises_stop_iteration_fails_and_its_queue_goes_on():
    async def ask():
        threads = AnswerThreads(max_waiting=2)
        async with asyncio.timeout(5):
            with pytest.raises(RuntimeError):
                await threads.run("a", lambda: next(iter(())))
            assert await threads.run("a", lambda: 7) == 7

    asyncio.run(ask())


def test_the_loop_pauses_for_a_lone_caller_and_never_for_several(monkeypatch):
    pauses = []
    monkeypatch.setattr(answer_threads, "_ALONE_SECONDS", -1)
    monkeypatch.setattr(answer_threads, "wait", lambda futures, _: pauses.append(1) or wait(futures))

    async def ask():
        threads = AnswerThreads(max_waiting=2)
        await asyncio.gather(*(threads.run(caller, int) for caller in range(50)))
        assert not pauses
        await threads.run("a", int)
        assert pauses

    asyncio.run(ask())
