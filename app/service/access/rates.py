"""Each caller's rate of requests."""

import math
import time

from cachetools import LRUCache

from app.service.access.callers import ADMIN, Caller
from app.service.errors import TooFast
from worker.settings import Settings

_BURST_SECONDS = 5


class Rates:
    """A token bucket for each caller, in each server process. Used from the event loop alone."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._buckets: LRUCache[str, tuple[float, float]] = LRUCache(100_000)

    def spend(self, caller: Caller) -> None:
        rate = self._settings.admin_rate_limit if caller is ADMIN else self._settings.rate_limit
        if rate is None:
            return
        now, full = time.monotonic(), max(rate * _BURST_SECONDS, 1)
        tokens, then = self._buckets.get(caller.id, (full, now))
        tokens = min(full, tokens + (now - then) * rate)
        if tokens < 1:
            message = f"This key may make {rate:g} requests a second. Try again shortly."
            raise TooFast(message, retry_after=math.ceil((1 - tokens) / rate))
        self._buckets[caller.id] = tokens - 1, now
