"""Storage format 3."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # The workstation of a launch whose browser cannot name it on signing out.
    op.add_column("credentials", sa.Column("workstation_digest", sa.Text))
    op.alter_column("monitors", "standing", new_column_name="status")
    # An upload with events is stored once, for the job that reads it and for every version of its cohort.
    known = sa.text("files IS NOT NULL")
    for table in ("cohorts", "jobs"):
        op.add_column(table, sa.Column("files", sa.Text))
        op.create_index(f"ix_{table}_files", table, ["files"], sqlite_where=known, postgresql_where=known)
    op.add_column("jobs", sa.Column("share_read", sa.Double))
    op.add_column("predictions", sa.Column("origins", sa.Text))
