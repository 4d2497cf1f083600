"""Whether this process has been told to stop."""

import signal
import threading
from types import FrameType

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)

stopping = threading.Event()


def notice_stop_signals() -> None:
    """Set `stopping` before the handlers that are in place now run."""
    handlers = {int(number): signal.getsignal(number) for number in STOP_SIGNALS}

    def notice(number: int, frame: FrameType | None) -> None:
        stopping.set()
        if callable(handler := handlers[number]):
            handler(number, frame)

    for number in STOP_SIGNALS:
        signal.signal(number, notice)
