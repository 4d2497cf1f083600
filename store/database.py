"""The connection to SQLite or Postgres, and all that differs between them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, Executable, RowMapping, create_engine, event, make_url

# Any number will do, as long as every replica takes the same lock.
_MIGRATION_LOCK = 0xBED51DE

_SQLITE_PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    # Give back the disk that a large upload passed through.
    "journal_size_limit = 67108864",
)


class Database:
    """Make one in each process, after any fork: a shared pool hands one process another's rows."""

    def __init__(self, url: str) -> None:
        parsed = make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self.engine = _sqlite(parsed) if self.is_sqlite else _postgres(parsed)
        # SQLite has one writer at a time, and makes the others sleep and retry. A lock wakes them at once.
        self._turn: AbstractContextManager[Any] = threading.Lock() if self.is_sqlite else nullcontext()
        self._autocommit = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    def connect(self) -> Connection:
        """For reading. Each statement stands alone, which saves Postgres two round trips."""
        return (self.engine if self.is_sqlite else self._autocommit).connect()

    def read(self, query: Executable, **parameters: Any) -> Sequence[RowMapping]:
        with self.connect() as connection:
            return connection.execute(query, parameters).mappings().all()

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        with self._turn, self.engine.begin() as connection:
            yield connection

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
            connection.exec_driver_sql(
                "PRAGMA wal_checkpoint(TRUNCATE)"
                if self.is_sqlite
                else "VACUUM cohorts, cohort_blobs, job_blobs"
            )

    def ping(self) -> None:
        with self.connect() as connection:
            connection.exec_driver_sql("SELECT 1")

    def close(self) -> None:
        self.engine.dispose()


def _sqlite(url: URL) -> Engine:
    # SQLite gives its log and shared-memory files the mode of this one.
    file = Path(url.database or "")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)
    engine = create_engine(
        url, hide_parameters=True, pool_size=8, max_overflow=-1, connect_args={"timeout": 60}
    )

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _record: Any) -> None:
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine


def _postgres(url: URL) -> Engine:
    return create_engine(
        url.set(drivername="postgresql+psycopg"),
        hide_parameters=True,
        pool_pre_ping=True,
        pool_size=8,
        max_overflow=8,
        connect_args={"connect_timeout": 5},
    )
