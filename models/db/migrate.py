"""Bringing a database up to this release's schema."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from models.db.database import Database
from models.errors import Conflict


def migrate(database: Database) -> None:
    """Apply the pending migrations. If replicas start together, one migrates and the others wait."""
    config = Config()
    config.set_main_option("script_location", "migrations:.")
    with database.exclusive() as connection:
        config.attributes["connection"] = connection
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise Conflict(f"The database was written by a later release of Bedside. {error}") from error
