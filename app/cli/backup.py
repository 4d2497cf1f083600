"""A copy of the SQLite database. Copying its file would miss the commits that are still in its log."""

import tempfile
from contextlib import closing
from pathlib import Path

from app.cli.deployment import database_faults, read_settings
from bedside.errors import BadInput
from models.db.database import Database, sqlite_file
from worker.settings import Settings


def back_up(file: Path) -> None:
    """Does not migrate, so that a later release can make the copy that an upgrade calls for."""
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
