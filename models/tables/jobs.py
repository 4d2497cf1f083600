"""Jobs."""

from sqlalchemy import Column, Double, ForeignKey, Index, Integer, Table, Text

from models.db.columns import Json, metadata, sparse_index
from models.tables.cohorts import cohorts

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("cohort", Text, ForeignKey(cohorts.c.id, ondelete="CASCADE")),
    # No foreign key: a batch outlives its model.
    Column("model", Text),
    # The name that a batch was sent to.
    Column("service", Text),
    Column("parent", Text, ForeignKey("jobs.id", ondelete="CASCADE")),
    Column("position", Integer, nullable=False),
    Column("parts", Integer, nullable=False),
    Column("parts_done", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("claim", Text),
    Column("lease_until", Double),
    Column("ready_at", Double),
    Column("created_at", Double, nullable=False),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("error", Text),
    # Its type goes by `kind`: see `Job.from_row`.
    Column("payload", Json, nullable=False),
    Column("result", Json),
    Index("ix_jobs_kind", "kind", "id"),
    Index("ix_jobs_caller", "caller", "kind", "id"),
)
sparse_index(jobs.c.cohort)
sparse_index(jobs.c.parent)
sparse_index(jobs.c.lease_until)
sparse_index(jobs.c.ready_at)
sparse_index(jobs.c.idempotency_key, unique=True)
