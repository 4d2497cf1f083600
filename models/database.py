"""The connection to SQLite or Postgres, and what differs between them in use."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

from sqlalchemy import Connection, Executable, RowMapping, Table, make_url

from models.engines import BUSY_SECONDS, postgres_engine, sqlite_engine

Insert: TypeAlias = tuple[Table, Mapping[str, Any]]
# What a caller wants committed together with a change, such as its audit entry.
Write: TypeAlias = Insert | Executable | Callable[[Connection], None]

# Any number will do, as long as every replica takes the same lock.
_MIGRATION_LOCK = 0xBED51DE


def write(connection: Connection, *writes: Write) -> None:
    for each in writes:
        if isinstance(each, tuple):
            connection.execute(each[0].insert(), each[1])
        elif isinstance(each, Executable):
            connection.execute(each)
        else:
            each(connection)


class Database:
    """Make one in each process, after any fork: a shared pool hands one process another's rows."""

    def __init__(self, url: str) -> None:
        parsed = make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = self._transactional = sqlite_engine(parsed)
        else:
            self.engine = postgres_engine(parsed)
            self._transactional = self.engine.execution_options(isolation_level="READ COMMITTED")
        # SQLite has one writer at a time, and makes the others sleep and retry. A lock wakes them at once.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()

    def connect(self) -> Connection:
        """For reading."""
        return self.engine.connect()

    def read(self, query: Executable, **parameters: Any) -> Sequence[RowMapping]:
        with self.connect() as connection:
            return connection.execute(query, parameters).mappings().all()

    def statement(self) -> AbstractContextManager[Connection]:
        """For a write that is one statement, and so needs no transaction around it."""
        return self.transaction() if self.is_sqlite else self.connect()

    @contextmanager
    def transaction(self, *also: Write) -> Iterator[Connection]:
        """`also` is written after the block, and commits with it or not at all."""
        with self._turn, self._transactional.begin() as connection:
            yield connection
            write(connection, *also)

    @contextmanager
    def exclusive(self) -> Iterator[Connection]:
        """A transaction that only one process can be in, for changing the schema."""
        with self.transaction() as connection:
            lock = "BEGIN IMMEDIATE" if self.is_sqlite else f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
            connection.exec_driver_sql(lock)
            yield connection

    def scrub(self) -> None:
        """Drop the copies of deleted rows that the database still holds in its own files."""
        with self._turn, self.connect() as connection:
            if not self.is_sqlite:
                connection.exec_driver_sql(
                    "VACUUM (SKIP_LOCKED) cohorts, cohort_blobs, job_blobs, model_blobs"
                )
                return
            # Every writer waits while this does, so it must not wait out a long reader such as a backup.
            connection.exec_driver_sql("PRAGMA busy_timeout = 2000")
            try:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

    def copy_to(self, file: Path) -> None:
        """Write SQLite's data as of one moment to an empty file, while others go on writing."""
        with self.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(file),))

    def ping(self) -> None:
        with self.connect() as connection:
            connection.exec_driver_sql("SELECT 1")

    def close(self) -> None:
        self.engine.dispose()
