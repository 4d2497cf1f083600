"""Durable inserts that share a commit, since a commit costs far more than a row."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

from sqlalchemy import Executable, Table, bindparam

from models.db.database import Database, Insert
from models.db.postgres import prepared
from models.errors import UNREACHABLE

# Past this many, the thread may as well start writing while the event loop gathers more.
_MAX_GATHERED = 16
_CLOSING_SECONDS = 5
# Up to this many rows go to Postgres as one statement: a prediction, its job and its audit entry.
_MAX_JOINED = 3


@dataclass
class _Entry:
    """Rows that are stored together or not at all."""

    inserts: tuple[Insert, ...]
    on_commit: Callable[[], object] | None = None
    error: Exception | None = None


class _Batch(NamedTuple):
    entries: list[_Entry]
    finished: Callable[[], object]


class _Gathering(NamedTuple):
    """Entries that the event loop has not yet handed to the thread."""

    entries: list[_Entry]
    finished: asyncio.Event


@cache
def _insert(table: Table) -> Executable:
    """The table's insert statement, built once. It is inline, so that no new id is read back."""
    return table.insert().inline()


@lru_cache(256)
def _joined_insert(shapes: tuple[tuple[Table, tuple[str, ...]], ...]) -> Executable:
    """One Postgres statement that inserts a row into these columns of each table."""
    *others, last = (
        table.insert().inline().values({name: bindparam(f"{name}_{number}") for name in names})
        for number, (table, names) in enumerate(shapes)
    )
    return prepared(last.add_cte(*(other.cte() for other in others)))


def _joined(inserts: list[Insert]) -> tuple[Executable, dict[str, Any]]:
    """The inserts as one statement and its values, which needs one round trip and no transaction."""
    shapes = []
    values = {}
    for number, (table, row) in enumerate(inserts):
        # Each parameter takes time, and no column has a default but null.
        names = tuple(name for name, value in row.items() if value is not None)
        shapes.append((table, names))
        values.update({f"{name}_{number}": row[name] for name in names})
    return _joined_insert(tuple(shapes)), values


class GroupCommit:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._batches: queue.SimpleQueue[_Batch | None] = queue.SimpleQueue()
        self._gathering: _Gathering | None = None
        self._thread = threading.Thread(target=self._run, name="group-commit", daemon=True)
        self._thread.start()

    def write(self, *inserts: Insert) -> None:
        """Store the rows, and return once they are on disk."""
        entry = _Entry(inserts)
        finished = threading.Event()
        self._batches.put(_Batch([entry], finished.set))
        finished.wait()
        if entry.error:
            raise entry.error

    async def commit(self, *inserts: Insert, on_commit: Callable[[], object] | None = None) -> None:
        """Store the rows, from the event loop. Calls in one pass of the loop are handed over together.

        `on_commit` runs on the writing thread, without waiting for the loop. It must neither block nor raise.
        """
        if self._gathering is None:
            self._gathering = _Gathering([], asyncio.Event())
            asyncio.get_running_loop().call_soon(self._hand_over, self._gathering)
        entry = _Entry(inserts, on_commit)
        gathering = self._gathering
        gathering.entries.append(entry)
        if len(gathering.entries) == _MAX_GATHERED:
            self._hand_over(self._gathering)
        await gathering.finished.wait()
        if entry.error:
            raise entry.error

    def close(self) -> None:
        self._batches.put(None)
        self._thread.join(_CLOSING_SECONDS)

    def _hand_over(self, gathered: _Gathering) -> None:
        if gathered is not self._gathering:
            return
        self._gathering = None
        notify = partial(asyncio.get_running_loop().call_soon_threadsafe, gathered.finished.set)
        self._batches.put(_Batch(gathered.entries, notify))

    def _run(self) -> None:
        while True:
            waiting = [self._batches.get()]
            waiting += [self._batches.get() for _ in range(self._batches.qsize())]
            if batches := [batch for batch in waiting if batch]:
                self._store([entry for batch in batches for entry in batch.entries])
            for batch in batches:
                batch.finished()
            if len(batches) < len(waiting):
                return

    def _store(self, entries: list[_Entry]) -> None:
        try:
            self._commit([insert for entry in entries for insert in entry.inserts])
        except Exception as error:
            for entry in entries:
                # One caller's clash or unstorable value must not fail its neighbours.
                if not isinstance(error, UNREACHABLE) and len(entries) > 1:
                    self._store([entry])
                else:
                    entry.error = error
        else:
            for entry in entries:
                if entry.on_commit:
                    entry.on_commit()

    def _commit(self, inserts: list[Insert]) -> None:
        if 0 < len(inserts) <= _MAX_JOINED and not self._database.is_sqlite:
            with self._database.statement() as connection:
                connection.execute(*_joined(inserts))
            return
        by_table = defaultdict(list)
        for table, row in inserts:
            by_table[table].append(row)
        with self._database.transaction() as connection:
            for table, rows in by_table.items():
                connection.execute(_insert(table), rows)
