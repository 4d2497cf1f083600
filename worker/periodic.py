"""A chore that a thread repeats, whatever went wrong last time."""

import logging
import threading
from collections.abc import Callable

from worker.logs import fields

log = logging.getLogger("bedside.chores")

_RETRY_SECONDS = 0.25
_STOP_SECONDS = 1


class Periodic:
    def __init__(self, name: str, seconds: float, chore: Callable[[], None]) -> None:
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._repeat, args=(seconds, chore), name=name, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        # A chore that is waiting on a silent database must not hold up a stop.
        self._thread.join(_STOP_SECONDS)

    def _repeat(self, seconds: float, chore: Callable[[], None]) -> None:
        failing = False
        while not self._stopping.wait(max(seconds, _RETRY_SECONDS) if failing else seconds):
            try:
                chore()
            except Exception:
                if not failing:
                    log.exception("A chore failed and will be retried", extra=fields(chore=self._thread.name))
                failing = True
            else:
                failing = False
