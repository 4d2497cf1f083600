"""The settings and the database, for the commands that work on a deployment."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from app.ehr.settings import EhrSettings
from bedside.data import closest_name
from bedside.errors import BadInput, Fault, invalid
from models.db.database import Database, sqlite_file
from models.db.migrate import migrate
from models.errors import Conflict, DatabaseError, NotFound
from models.store import Store
from worker.logs import fields
from worker.settings import FILE_SUFFIX, PREFIX, EnvironmentSettings, Settings, given_variables

Read = TypeVar("Read", bound=EnvironmentSettings)

log = logging.getLogger("bedside.settings")

# Kubernetes gives every pod these for each Service in its namespace, such as bedside or bedside-redis.
_SERVICE_VARIABLE = re.compile(
    r"BEDSIDE(_\w+)?_(SERVICE_(HOST|PORT(_\w+)?)|PORT_\d+_(TCP|UDP|SCTP)(_(PROTO|PORT|ADDR))?)"
)
# It also sets <SERVICE>_PORT, which only its value tells from a port that someone meant as a setting.
_SERVICE_ADDRESS = re.compile(r"(tcp|udp|sctp)://.+")


def read_settings(kind: type[Read]) -> Read:
    _refuse_unknown_settings()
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


def log_database(settings: Settings) -> None:
    log.info("database", extra=fields(database=settings.database_without_secrets))


def _refuse_unknown_settings() -> None:
    """A misspelt setting would leave its default in force. A worker may share the server's environment."""
    known = {*Settings.variables().values(), *EhrSettings.variables().values()}
    faults = [
        Fault(name, f"{name} is not a setting. {_remedy(name, known)}")
        for name, value in sorted(given_variables().items())
        if name.removesuffix(FILE_SUFFIX) not in known and not _is_from_kubernetes(name, value)
    ]
    if faults:
        raise BadInput.of(faults)


def _is_from_kubernetes(name: str, value: str) -> bool:
    is_address = name.endswith("_PORT") and _SERVICE_ADDRESS.fullmatch(value)
    return bool(is_address or _SERVICE_VARIABLE.fullmatch(name))


def _remedy(name: str, known: set[str]) -> str:
    # Without the prefix, which would make any two names look alike.
    typed = name.removeprefix(PREFIX)
    if typed in ("HOST", "PORT", "WORKERS"):
        return f"Unset it, and use `bedside serve --{typed.lower()}`."
    names = [each.removeprefix(PREFIX) + ending for each in sorted(known) for ending in ("", FILE_SUFFIX)]
    meant = closest_name(typed, names)
    return f"Did you mean {PREFIX}{meant}?" if meant else "Unset it, or give it a name without that prefix."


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
    except DatabaseError as error:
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


def back_up(file: Path) -> None:
    """Copy the SQLite database to a new file. A plain copy would miss the commits still in its log.

    It does not migrate, so that a later release can make the copy that an upgrade calls for.
    """
    settings = read_settings(Settings)
    source = sqlite_file(settings.database)
    if source is None:
        raise BadInput("This command copies SQLite. Back up Postgres with pg_dump.")
    if not source.is_file():
        raise BadInput(f"There is no database at {source}. Check BEDSIDE_DATA_DIR.")
    if file.exists():
        raise BadInput(f"{file} exists already. Choose a new name.")
    try:
        # The draft is private, and gets its name only when it is whole.
        with tempfile.TemporaryDirectory(dir=file.parent) as folder:
            draft = Path(folder, file.name)
            draft.touch(mode=0o600)
            with database_faults(settings), closing(Database(settings.database)) as database:
                database.copy_to(draft)
            draft.rename(file)
    except OSError as error:
        raise BadInput(f"Cannot write {file}: {error.strerror}.") from None
