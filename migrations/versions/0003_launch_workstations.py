"""Storage format 3."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # The workstation of a launch whose browser cannot name it on signing out.
    op.add_column("credentials", sa.Column("workstation_digest", sa.Text))
    op.alter_column("monitors", "standing", new_column_name="status")
