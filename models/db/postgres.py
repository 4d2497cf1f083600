"""Connections to Postgres. Every wait on one has a deadline."""

import sys
import time
from typing import Any, TypeVar

import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import URL, Engine, Executable, create_engine, event

# A caller's worst case is a ping and then a statement, which stays under 15 seconds.
STATEMENT_SECONDS = 10.0
_PING_SECONDS = 2.0
# A connection that has only just answered is not pinged, which halves a busy process's round trips.
_FRESH_SECONDS = 0.25
_POOL_SECONDS = 4
_CONNECT_OPTIONS = {"connect_timeout": "4"}
_PREPARE = "bedside_prepare"

Statement = TypeVar("Statement", bound=Executable)


class NoAnswer(psycopg.OperationalError):
    pass


class _Connection(psycopg.Connection[Any]):
    """A connection with its own deadline, since a frozen server or a proxy may never time out."""

    seconds = STATEMENT_SECONDS
    returned_at = 0.0

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        try:
            return super().wait(gen, interval, timeout or self.seconds)
        except psycopg.OperationalError as error:
            if self.pgconn.transaction_status != TransactionStatus.ACTIVE:
                raise
            self.pgconn.finish()
            raise NoAnswer(f"Postgres did not answer within {self.seconds:g} seconds") from error


def postgres_engine(url: URL, statement_seconds: float) -> Engine:
    """An engine that autocommits unless a transaction is asked for, which saves two round trips."""
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query=_CONNECT_OPTIONS | dict(url.query)),
        isolation_level="AUTOCOMMIT",
        skip_autocommit_rollback=True,
        hide_parameters=True,
        pool_size=8,
        max_overflow=8,
        pool_timeout=_POOL_SECONDS,
        pool_pre_ping=True,
        # The connection that was used last needs no ping.
        pool_use_lifo=True,
    )
    event.listen(engine, "do_connect", _connect)
    event.listen(engine, "do_execute", _execute)
    event.listen(engine, "checkout", lambda connection, *_: set_deadline(connection, statement_seconds))
    event.listen(engine, "checkin", _expect_ping)
    ping = engine.dialect.do_ping

    def ping_unless_fresh(dbapi_connection: Any) -> bool:
        return time.monotonic() < dbapi_connection.returned_at + _FRESH_SECONDS or ping(dbapi_connection)

    engine.dialect.do_ping = ping_unless_fresh  # type: ignore[method-assign]
    return engine


def prepared(statement: Statement) -> Statement:
    """The statement, marked to be planned once for each direct connection to Postgres.

    Mark only a frequent one whose best plan is the same for all values, such as a look-up by id.
    """
    return statement.execution_options(**{_PREPARE: True})


def _connect(_dialect: object, _record: object, arguments: Any, options: Any) -> _Connection:
    """A new connection, which prepares statements only if it reaches Postgres directly.

    A pooler such as PgBouncer may hand each transaction to another process, which lacks what this one
    prepared. It shows itself by the process id that it gives on connecting, which is not the real one.
    """
    connection = _Connection.connect(*arguments, **options, autocommit=True, prepare_threshold=None)
    try:
        process = connection.execute("SELECT pg_backend_pid()").fetchone()
    except psycopg.Error:
        connection.close()
        raise
    if process == (connection.info.backend_pid,):
        # No statement is prepared just for being repeated.
        connection.prepare_threshold = sys.maxsize
    return connection


def _execute(cursor: psycopg.Cursor[Any], statement: Any, parameters: Any, context: Any) -> bool:
    """Run a statement. Returns True, which tells SQLAlchemy that it has been run."""
    is_marked = context is not None and context.execution_options.get(_PREPARE, False)
    cursor.execute(statement, parameters, prepare=is_marked)
    return True


def _expect_ping(connection: Any, _record: object) -> None:
    if connection is not None:
        set_deadline(connection, _PING_SECONDS)
        connection.returned_at = time.monotonic()


def set_deadline(connection: Any, seconds: float) -> None:
    """Set the deadline of each statement, until the connection goes back to the pool."""
    connection.seconds = seconds


def is_timeout(error: BaseException) -> bool:
    return isinstance(error, NoAnswer | psycopg.errors.ConnectionTimeout)
