"""Durable inserts that share a commit, since a commit costs far more than a row."""

import asyncio
import queue
import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import Executable, Table

from models.db.database import Database, Insert
from models.errors import UNREACHABLE

# Past this many, the thread may as well start writing while the event loop gathers more.
_MAX_GATHERED = 16
_CLOSING_SECONDS = 5


@dataclass
class _Entry:
    """Rows that are stored together or not at all."""

    inserts: tuple[Insert, ...]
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

    async def commit(self, *inserts: Insert) -> None:
        """Store the rows, from the event loop. Calls in one pass of the loop are handed over together."""
        if self._gathering is None:
            self._gathering = _Gathering([], asyncio.Event())
            asyncio.get_running_loop().call_soon(self._hand_over, self._gathering)
        entry = _Entry(inserts)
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
        by_table = defaultdict(list)
        for entry in entries:
            for table, row in entry.inserts:
                by_table[table].append(row)
        one_row = sum(map(len, by_table.values())) == 1
        try:
            with self._database.statement() if one_row else self._database.transaction() as connection:
                for table, rows in by_table.items():
                    connection.execute(_insert(table), rows)
        except Exception as error:
            for entry in entries:
                # One caller's clash or unstorable value must not fail its neighbours.
                if not isinstance(error, UNREACHABLE) and len(entries) > 1:
                    self._store([entry])
                else:
                    entry.error = error
