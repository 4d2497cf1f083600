"""Why the store could not do what was asked."""

import errno
import sqlite3
from collections.abc import Sequence

from sqlalchemy import exc

from bedside.errors import Fault


class DiskFull(Exception):
    """The disk is so nearly full that the rest is reserved for deletions."""


# The database is away, swamped or full; the same call may work in a moment.
UNREACHABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError, DiskFull)

# A write clashed with a unique key, or named a record that has gone.
ConstraintViolation = exc.IntegrityError
# Anything that the database or its driver raised. `orig` is the driver's own error.
DatabaseError = exc.DBAPIError

_POSTGRES_DISK_FULL = "53100"


class NotFound(Exception):
    pass


class Conflict(Exception):
    """The request is valid, but the current state of the records forbids it."""

    def __init__(self, message: str, faults: Sequence[Fault] = ()) -> None:
        super().__init__(message)
        self.faults = faults


def is_disk_full(error: BaseException | None) -> bool:
    """Whether an error from a file or either database means a full disk or quota."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    if isinstance(error, DiskFull):
        return True
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
    return getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
