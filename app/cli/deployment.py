"""The settings and the database, for the commands that work on a deployment."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TypeVar

from pydantic import ValidationError
from pydantic_settings import BaseSettings
from sqlalchemy.exc import DBAPIError

from bedside.errors import BadInput
from bedside.validation import invalid
from models.errors import Conflict, NotFound
from models.migrate import migrate
from models.store import Store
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
def using_data_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BadInput(
            f"{error.filename}: {error.strerror}. Set BEDSIDE_DATA_DIR to a writable folder."
        ) from None


@contextmanager
def database_faults(settings: Settings) -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        cause = str(error.orig).splitlines()[0].rstrip(".")
        setting = "BEDSIDE_DATABASE_URL" if settings.database_url else settings.data_dir
        raise BadInput(f"The database cannot be used: {cause}. Check {setting}.") from None
    except (Conflict, NotFound) as error:
        raise BadInput(str(error)) from None


@contextmanager
def migrated_store(settings: Settings) -> Iterator[Store]:
    with using_data_folder(), database_faults(settings):
        store = Store(settings.database)
    with closing(store), database_faults(settings):
        migrate(store.database)
        yield store
