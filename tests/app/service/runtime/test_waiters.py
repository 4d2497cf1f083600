import asyncio

from app.service.runtime import waiters
from app.service.runtime.waiters import Waiters


def test_a_job_is_expected_only_by_its_caller_and_only_until_it_ends_or_a_poll_is_due(monkeypatch):
    monkeypatch.setattr(waiters, "POLL_SECONDS", 0.01)

    async def queue():
        waiting = Waiters()
        waiting.expect("ends", "owner")
        waiting.expect("is never heard of", "owner")
        assert waiting.is_expected("ends", "owner")
        assert not waiting.is_expected("ends", "another")
        waiting.wake("ends")
        assert not waiting.is_expected("ends", "owner")
        assert waiting.is_expected("is never heard of", "owner")
        await asyncio.sleep(0.02)
        assert not waiting.is_expected("is never heard of", "owner")

    asyncio.run(queue())
