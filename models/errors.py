"""Why the store could not do what was asked."""

from sqlalchemy import exc

# The database is away or swamped; the same call may work in a moment.
UNREACHABLE = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)


class NotFound(Exception):
    pass


class Conflict(Exception):
    """The request is sound, but not in the state that things are in now."""
