"""How much memory a process and its children hold. Linux only."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def megabytes(pid: int) -> float:
    """Proportional set size, which counts a page that processes share once."""
    process = Path(f"/proc/{pid}")
    total = 0.0
    with suppress(OSError, IndexError):
        total += int((process / "smaps_rollup").read_text().split("\nPss:")[1].split()[0]) / 1024
        for children in process.glob("task/*/children"):
            total += sum(megabytes(int(child)) for child in children.read_text().split())
    return total


@contextmanager
def sampled(pid: int) -> Iterator[list[float]]:
    """A list that gains a reading in megabytes twenty times a second."""
    readings = [megabytes(pid)]
    stop = threading.Event()

    def sample() -> None:
        while not stop.wait(0.05):
            readings.append(megabytes(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield readings
    finally:
        stop.set()
        sampler.join()
