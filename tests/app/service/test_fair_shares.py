import asyncio

from app.service.access.callers import Caller, Role
from app.service.access.rates import Rates
from models.jobs import Kind, Message
from worker.settings import Settings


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
