"""Uploads: put on disk, and read in a process of their own, where a hostile file can hurt nothing else."""

import errno
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

import psutil
from anyio import to_thread
from loky import BrokenProcessPool, ProcessPoolExecutor

from app.service.errors import Busy
from bedside.errors import BadInput
from bedside.parallel import follow_parent
from worker.allowance import WATCH_SECONDS, Allowance

Read = TypeVar("Read")

_MEGABYTE = 1 << 20
# A reader is kept for the next upload, since starting one takes most of a second; but not if it has grown.
_IDLE_SECONDS = 600
_MAX_IDLE_BYTES = 400 * _MEGABYTE

_NO_ROOM = "The server has no room for the upload: its temporary folder, TMPDIR, is full. Tell its operator."

_idle_readers: list[ProcessPoolExecutor] = []


@contextmanager
def on_disk(pieces: Iterable[bytes]) -> Iterator[Path]:
    """A private file that lasts as long as the block."""
    with ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.NamedTemporaryFile(prefix="bedside-"))
            with open(file.fileno(), "wb", closefd=False) as writer:
                writer.writelines(pieces)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise Busy(_NO_ROOM, retry_after=60) from None
            raise
        yield Path(file.name)


@asynccontextmanager
async def saved(upload: IO[bytes]) -> AsyncIterator[Path]:
    with ExitStack() as stack:
        yield await to_thread.run_sync(
            stack.enter_context, on_disk(iter(lambda: upload.read(_MEGABYTE), b""))
        )


def read_safely(read: Callable[..., Read], file: Path, *arguments: Any) -> Read:
    """`read(file, *arguments)` in another process, which is ended if it takes too much memory or time.

    It blocks, so call it within `Admission.read_file`. The arguments and the result must pickle.
    """
    try:
        reader = _idle_readers.pop()
    except IndexError:
        reader = None
    reader, process = _started(reader)
    is_reusable = False
    try:
        reading: Future[Read] = reader.submit(read, file, *arguments)
        _watch(reading, process, file.stat().st_size)
        with suppress(psutil.Error):
            is_reusable = process.memory_info().rss < _MAX_IDLE_BYTES
        return reading.result()
    except BrokenProcessPool:
        is_reusable = False
        raise BadInput(
            "The file could not be read: it is damaged, or needs more memory than the server has.", "file"
        ) from None
    finally:
        if is_reusable:
            _idle_readers.append(reader)
        else:
            reader.shutdown(kill_workers=True)


def _started(reader: ProcessPoolExecutor | None) -> tuple[ProcessPoolExecutor, psutil.Process]:
    """A live reader and its process: the given one, or a new one if that has died while idle."""
    if reader:
        with suppress(BrokenProcessPool, psutil.Error):
            return reader, psutil.Process(reader.submit(os.getpid).result())
    reader = ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_start_reader)
    return reader, psutil.Process(reader.submit(os.getpid).result())


def _start_reader() -> None:
    follow_parent()
    # If memory runs out all the same, Linux is to end this process and not the server.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def _watch(reading: Future[Any], process: psutil.Process, size: int) -> None:
    allowance = Allowance(size)
    while wait([reading], WATCH_SECONDS).not_done:
        with suppress(psutil.Error):
            allowance.check(process.memory_info().rss)
