"""Keep the workstation of a launch whose browser cannot name it on signing out."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("credentials", sa.Column("workstation_digest", sa.Text))
