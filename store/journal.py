"""Durable inserts that share a commit, since a commit costs far more than a row."""

import queue
import threading
from collections import defaultdict
from collections.abc import Mapping
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeAlias

from sqlalchemy import Executable, Table

from store.database import Database
from store.errors import UNREACHABLE

Insert: TypeAlias = tuple[Table, Mapping[str, Any]]
_Entry: TypeAlias = tuple[tuple[Insert, ...], Future[None]]


@cache
def _insert(table: Table) -> Executable:
    """Built once, and inline, so that no new id is read back."""
    return table.insert().inline()


class Journal:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: queue.SimpleQueue[_Entry | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name="journal", daemon=True)
        self._thread.start()

    def append(self, *inserts: Insert) -> Future[None]:
        """The future completes once all these rows are on disk; they are stored together or not at all."""
        committed: Future[None] = Future()
        committed.set_running_or_notify_cancel()
        self._entries.put((inserts, committed))
        return committed

    def close(self) -> None:
        self._entries.put(None)
        self._thread.join()

    def _run(self) -> None:
        while True:
            waiting = [self._entries.get()]
            waiting += [self._entries.get() for _ in range(self._entries.qsize())]
            if entries := [entry for entry in waiting if entry]:
                self._commit(entries)
            if len(entries) < len(waiting):
                return

    def _commit(self, entries: list[_Entry]) -> None:
        by_table = defaultdict(list)
        for inserts, _ in entries:
            for table, row in inserts:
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
                    self._commit([entry])
                else:
                    entry[1].set_exception(error)
        else:
            for _, committed in entries:
                committed.set_result(None)
