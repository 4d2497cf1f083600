"""Outcomes and monitoring. Format 1 had neither."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "outcomes",
        sa.Column(
            "prediction", sa.Text(), sa.ForeignKey("predictions.id", ondelete="CASCADE"), primary_key=True
        ),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("asked_at", sa.Double(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("at", sa.Double()),
        sa.Column("time", sa.Double()),
        sa.Column("treated", sa.Boolean(), nullable=False),
        sa.Column("recorded_at", sa.Double(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
    )
    op.create_index("ix_outcomes_service", "outcomes", ["service", "asked_at", "prediction"])
    op.create_table(
        "service_events",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("service", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("count", sa.Integer(), nullable=False),
        sa.Column("among", sa.Integer()),
        sa.Column("variables", sa.Text()),
    )
    op.create_index("ix_service_events_service", "service_events", ["service", "id"])
    op.create_table(
        "service_counts",
        sa.Column("service", sa.Text(), primary_key=True),
        sa.Column("day", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text(), primary_key=True),
        sa.Column("count", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "monitors",
        sa.Column("service", sa.Text(), primary_key=True),
        sa.Column("changes", sa.BigInteger(), nullable=False),
        sa.Column("claim", sa.Text()),
        sa.Column("lease_until", sa.Double()),
        sa.Column("standing", sa.Text()),
        sa.Column("report", sa.Text()),
        sa.Column("state", sa.LargeBinary()),
    )
