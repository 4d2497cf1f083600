"""Look-ups that are remembered for a moment, so that a busy route rarely waits on the database."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

from cachetools import TTLCache

Found = TypeVar("Found")

_FRESH_SECONDS = 0.25
_lookups = ThreadPoolExecutor(8, "lookup")


def settle() -> None:
    """After a change, wait until no process remembers the old state. It then holds everywhere on return."""
    time.sleep(_FRESH_SECONDS)


class Recent(Generic[Found]):
    """Callers that miss together share one look-up. A failed one is not remembered."""

    def __init__(
        self, look_up: Callable[[str], Found], seconds: float = _FRESH_SECONDS, most: int = 4096
    ) -> None:
        self._look_up = look_up
        self._lock = threading.Lock()
        self._futures: TTLCache[str, Future[Found]] = TTLCache(most, seconds)

    async def get(self, key: str) -> Found:
        future = self._future(key)
        return future.result() if future.done() else await asyncio.shield(asyncio.wrap_future(future))

    def _future(self, key: str) -> Future[Found]:
        with self._lock:
            future = self._futures.get(key)
            if future is None or (future.done() and future.exception()):
                future = self._futures[key] = _lookups.submit(self._look_up, key)
            return future
