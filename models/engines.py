"""How connections to SQLite and to Postgres are set up."""

import select
import sqlite3
import time
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event
from sqlalchemy.exc import DisconnectionError

BUSY_SECONDS = 60

_SQLITE_PRAGMAS = (
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    # Copy the log into the database every 16 MB and not every 4, so that busy pages are copied less often.
    "wal_autocheckpoint = 4000",
    # Give back the disk that a large upload passed through.
    "journal_size_limit = 67108864",
)
# A server that vanishes without closing its connections is noticed in half a minute, not in hours.
_POSTGRES_TIMEOUTS = {
    "connect_timeout": 5,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


def sqlite_engine(url: URL) -> Engine:
    # SQLite gives its log and shared-memory files the mode of this one.
    file = Path(url.database or "")
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)
    engine = create_engine(
        url, hide_parameters=True, pool_size=8, max_overflow=-1, connect_args={"timeout": BUSY_SECONDS}
    )
    # Many rows in one statement: the driver lets go of the interpreter's lock at each, and must wait for it.
    engine.dialect.use_insertmanyvalues_wo_returning = True
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def postgres_engine(url: URL) -> Engine:
    """Each statement stands alone unless a transaction is asked for, which saves two round trips."""
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query=_as_text(_POSTGRES_TIMEOUTS) | dict(url.query)),
        isolation_level="AUTOCOMMIT",
        hide_parameters=True,
        pool_size=8,
        max_overflow=8,
    )
    event.listen(engine, "checkout", _refuse_if_closed)
    return engine


def _as_text(options: dict[str, int]) -> dict[str, Any]:
    return {name: str(value) for name, value in options.items()}


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    # SQLite does not wait for this one lock, which processes that open a new file together all want.
    for tries_left in reversed(range(50)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                raise
            time.sleep(0.1)
    for pragma in _SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _refuse_if_closed(connection: Any, *_: object) -> None:
    """A ping without the round trip: an idle connection has something to read only once it is closed."""
    poll = select.poll()
    poll.register(connection.fileno(), select.POLLIN)
    if poll.poll(0):
        # The pool then makes a new one.
        raise DisconnectionError
