"""Alembic runs this, inside the transaction that `models.db.migrate` opened."""

from alembic import context

# The store imports every record, so that `metadata` knows every table.
import models.store  # noqa: F401
from models.db.columns import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
context.run_migrations()
