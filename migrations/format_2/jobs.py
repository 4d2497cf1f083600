"""Plain names in the jobs and cohorts tables.

Neither may be rebuilt, as Alembic's batch mode would: in SQLite, dropping one deletes all that refers to it.
"""

import json

import sqlalchemy as sa
from alembic import op


def partial_index(table: str, columns: list[str], unique: bool = False) -> None:
    known = sa.text(f"{columns[0]} IS NOT NULL")
    op.create_index(
        f"ix_{table}_{columns[0]}", table, columns, unique=unique, sqlite_where=known, postgresql_where=known
    )


def upgrade() -> None:
    op.drop_index("ix_jobs_replay_key", "jobs")
    for table in ("jobs", "cohorts"):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN replay_key TO idempotency_key")
    partial_index("jobs", ["idempotency_key"], unique=True)
    op.add_column("cohorts", sa.Column("reading", sa.Text()))
    op.execute("ALTER TABLE jobs RENAME COLUMN request TO payload")
    op.execute("ALTER TABLE jobs DROP COLUMN format")
    op.execute("UPDATE jobs SET kind = 'fold_fit' WHERE kind = 'trial'")

    op.add_column("jobs", sa.Column("service", sa.Text()))
    connection, name_service = op.get_bind(), sa.text("UPDATE jobs SET service = :service WHERE id = :id")
    for batch in connection.execute(sa.text("SELECT id, payload FROM jobs WHERE kind = 'batch'")).all():
        connection.execute(
            name_service, {"id": batch.id, "service": json.loads(batch.payload).get("service")}
        )
