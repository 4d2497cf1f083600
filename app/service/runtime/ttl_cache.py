"""Look-ups that are remembered for a moment, so that a busy route rarely waits on the database."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

Found = TypeVar("Found")

_FRESH_SECONDS = 0.25
_lookups = ThreadPoolExecutor(8, "lookup")


def outlast_caches() -> None:
    """After a change, wait until no process remembers the old state. It then holds everywhere on return."""
    time.sleep(_FRESH_SECONDS)


class TtlCache(Generic[Found]):
    """Callers that miss together share one look-up. A failed one is not remembered. For the event loop."""

    def __init__(
        self, look_up: Callable[[str], Found], seconds: float = _FRESH_SECONDS, max_entries: int = 4096
    ) -> None:
        self._look_up = look_up
        self._seconds = seconds
        self._max_entries = max_entries
        self._remembered: dict[str, tuple[float, asyncio.Future[Found]]] = {}

    async def get(self, key: str) -> Found:
        now = time.monotonic()
        until, found = self._remembered.get(key, (now, None))
        if found is None or until <= now or (found.done() and found.exception()):
            if len(self._remembered) >= self._max_entries:
                self._remembered.clear()
            found = asyncio.get_running_loop().run_in_executor(_lookups, self._look_up, key)
            self._remembered[key] = now + self._seconds, found
        return found.result() if found.done() else await asyncio.shield(found)

    def forget(self, key: str) -> None:
        """Safe from any thread."""
        self._remembered.pop(key, None)
