"""The settings and the database, for the commands that work on a deployment."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from pydantic import ValidationError
from pydantic_settings import BaseSettings
from sqlalchemy.exc import ArgumentError

from models.errors import BadInput
from models.validation import invalid
from store.errors import UNREACHABLE, Conflict, NotFound
from store.migrate import migrate
from store.store import Store
from worker.settings import Settings

Read = TypeVar("Read", bound=BaseSettings)


def read_settings(kind: type[Read]) -> Read:
    try:
        return kind()
    except ValidationError as error:
        named = [
            {
                **fault,
                "loc": (f"BEDSIDE_{str(fault['loc'][0]).upper()}", *fault["loc"][1:]) if fault["loc"] else (),
            }
            for fault in error.errors()
        ]
        raise invalid(named) from None


@contextmanager
def migrated_store(settings: Settings) -> Iterator[Store]:
    try:
        store = Store(settings.database)
    except (ArgumentError, ValueError):
        raise BadInput(
            "BEDSIDE_DATABASE_URL should read postgresql://USER:PASSWORD@HOST:PORT/NAME."
        ) from None
    except OSError as error:
        raise BadInput(
            f"{error.filename}: {error.strerror}. Set BEDSIDE_DATA_DIR to a writable folder."
        ) from None
    with closing(store):
        try:
            migrate(store.database)
            yield store
        except UNREACHABLE as error:
            cause = str(getattr(error, "orig", error)).splitlines()[0]
            raise BadInput(f"The database cannot be opened: {cause}") from None
        except (Conflict, NotFound) as error:
            raise BadInput(str(error)) from None
