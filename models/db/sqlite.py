"""Connections to SQLite, and the room on its disk."""

import shutil
import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event

from models.errors import Conflict

BUSY_SECONDS = 60

# For RETURNING, which claims a job.
_OLDEST = (3, 35)
_PRAGMAS = (
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    # Copy the log into the database every 16 MB and not every 4, so that busy pages are copied less often.
    "wal_autocheckpoint = 4000",
    # Give back the disk that a large upload passed through.
    "journal_size_limit = 67108864",
)
_MAX_RESERVED = 32 << 20


def sqlite_engine(url: URL) -> Engine:
    if sqlite3.sqlite_version_info < _OLDEST:
        raise Conflict(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Bedside needs 3.35 or later. "
            "Use a newer Python or system, or set BEDSIDE_DATABASE_URL to a Postgres database."
        )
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
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    # SQLite does not wait for this one lock, which processes that open a new file together all want.
    for tries_left in reversed(range(50)):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                raise
            time.sleep(0.1)
    for pragma in _PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


class Reserve:
    """A file that holds disk space, and gives it up when the disk fills: even deleting has to write."""

    def __init__(self, database_file: Path) -> None:
        self._database_file = database_file
        self._file = database_file.with_name(f"{database_file.name}-reserve")
        self._size = min(_MAX_RESERVED, shutil.disk_usage(database_file.parent).total // 8)

    def leaves_room(self, connection: Connection, more: int) -> bool:
        """Whether there is space for `more` bytes beside the reserve. Takes or gives that up to suit."""
        page, pages, reusable = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_size", "page_count", "freelist_count")
        )
        # What is in the log has yet to be copied into the database.
        owed = max(0, page * pages - self._database_file.stat().st_size)
        free = shutil.disk_usage(self._file.parent).free - owed - more
        held = self._size if self._file.exists() else 0
        has_room: bool = free + held + page * reusable > self._size * 9 // 8
        if not has_room or free < self._size // 8:
            self.give_up()
        elif not held and free > 2 * self._size:
            with suppress(OSError):
                self._file.touch(mode=0o600)
                self._file.write_bytes(bytes(self._size))
        return has_room

    def give_up(self) -> None:
        self._file.unlink(missing_ok=True)
