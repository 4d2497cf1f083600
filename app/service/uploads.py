"""Uploads as files, which is how the table reader takes them."""

import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from pathlib import Path
from typing import IO

from anyio import to_thread


@contextmanager
def on_disk(pieces: Iterable[bytes]) -> Iterator[Path]:
    """A private file that lasts as long as the block."""
    with tempfile.NamedTemporaryFile(prefix="bedside-") as file:
        file.writelines(pieces)
        file.flush()
        yield Path(file.name)


@asynccontextmanager
async def saved(upload: IO[bytes]) -> AsyncIterator[Path]:
    with ExitStack() as stack:
        yield await to_thread.run_sync(stack.enter_context, on_disk(iter(lambda: upload.read(1 << 20), b"")))
