"""One table for all blobs, with no foreign key, so that a large one need not be a single transaction."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "blobs",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("piece", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
    )
    op.create_table(
        "absent_owners",
        sa.Column("owner", sa.Text(), primary_key=True),
        sa.Column("keep_until", sa.Double(), nullable=False),
    )
    for table in ("job_blobs", "cohort_blobs"):
        op.execute(
            "INSERT INTO blobs SELECT owner, CASE name WHEN 'trial' THEN 'fold_fit' ELSE name END, "
            f"piece, data FROM {table}"
        )
        op.drop_table(table)
