"""Connections to Postgres. Every wait on one has a deadline."""

import time
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from sqlalchemy import URL, Engine, create_engine, event

# A caller's worst case is a ping and then a statement, which stays under 15 seconds.
STATEMENT_SECONDS = 10.0
_PING_SECONDS = 2.0
# A connection that has only just answered is not pinged, which halves a busy process's round trips.
_FRESH_SECONDS = 0.25
_POOL_SECONDS = 4
_CONNECT_OPTIONS = {"connect_timeout": "4"}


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
        hide_parameters=True,
        pool_size=8,
        max_overflow=8,
        pool_timeout=_POOL_SECONDS,
        pool_pre_ping=True,
        # PgBouncer may hand each transaction to another connection, which lacks what this one prepared.
        connect_args={"prepare_threshold": None},
    )
    event.listen(engine, "do_connect", lambda _, __, args, options: _Connection.connect(*args, **options))
    event.listen(engine, "checkout", lambda connection, *_: set_deadline(connection, statement_seconds))
    event.listen(engine, "checkin", _expect_ping)
    ping = engine.dialect.do_ping

    def ping_unless_fresh(dbapi_connection: Any) -> bool:
        return time.monotonic() < dbapi_connection.returned_at + _FRESH_SECONDS or ping(dbapi_connection)

    engine.dialect.do_ping = ping_unless_fresh  # type: ignore[method-assign]
    return engine


def _expect_ping(connection: Any, _record: object) -> None:
    if connection is not None:
        set_deadline(connection, _PING_SECONDS)
        connection.returned_at = time.monotonic()


def set_deadline(connection: Any, seconds: float) -> None:
    """Set the deadline of each statement, until the connection goes back to the pool."""
    connection.seconds = seconds


def is_timeout(error: BaseException) -> bool:
    return isinstance(error, NoAnswer | psycopg.errors.ConnectionTimeout)
