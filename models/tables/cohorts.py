"""Cohorts."""

from sqlalchemy import Column, Double, Index, Integer, Table, Text, UniqueConstraint

from models.db.columns import Json, metadata

cohorts = Table(
    "cohorts",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("first_version", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("rows", Integer, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("format", Integer, nullable=False),
    Column("dictionary", Json, nullable=False),
    Column("schema", Json, nullable=False),
    Column("report", Json, nullable=False),
    # What was stated about reading the file, beside the dictionary. Format 1 did not keep it.
    Column("reading", Json),
    # SQLite cannot rename a constraint along with its column.
    UniqueConstraint("idempotency_key", name="uq_cohorts_replay_key"),
    Index("ix_cohorts_first_version", "first_version", "version", unique=True),
)
