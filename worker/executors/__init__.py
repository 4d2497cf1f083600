"""The two ways to get a job to a runner, `embedded` and `broker`, and what the server asks of either."""

from collections.abc import Callable
from typing import Protocol, TypeAlias

from models.jobs import Message, Queue

# Told the id of each job that ends, from any thread. It is a hint, and may be missed.
Listener: TypeAlias = Callable[[str], None]


class Executor(Protocol):
    def enqueue(self, message: Message) -> None:
        """Pass on a job that is already stored. Never blocks or fails: the sweeper makes up for a loss."""

    def count_messages(self, queue: Queue) -> int:
        """Raises if the queue cannot be reached."""

    def start(self, listener: Listener) -> None: ...

    def close(self) -> None: ...
