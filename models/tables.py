"""The tables. A change here needs a migration. Times are seconds since the epoch."""

from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

# The layout of a cohort's or a model's arrays. Raise it only together with a migration of the old ones.
FORMAT = 1

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
    }
)


class Json(TypeDecorator[Any]):
    """Text on both databases: Postgres's jsonb would reorder keys, and the order of classes matters."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else to_json(value, inf_nan_mode="null").decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else from_json(value)


def _sparse_index(column: Column[Any], unique: bool = False) -> Index:
    """Leave out the nulls, which is nearly every prediction, so that storing one stays cheap."""
    known = column.is_not(None)
    name = f"ix_{column.table.name}_{column.name}"
    return Index(name, column, unique=unique, sqlite_where=known, postgresql_where=known)


def _blobs(name: str, owner: Column[str]) -> Table:
    return Table(
        name,
        metadata,
        Column("owner", Text, ForeignKey(owner, ondelete="CASCADE"), primary_key=True),
        Column("name", Text, primary_key=True),
        Column("piece", Integer, primary_key=True, autoincrement=False),
        Column("data", LargeBinary, nullable=False),
    )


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
    Column("replay_key", Text, unique=True),
    Column("fingerprint", Text),
    Column("format", Integer, nullable=False),
    Column("dictionary", Json, nullable=False),
    Column("schema", Json, nullable=False),
    Column("report", Json, nullable=False),
    Index("ix_cohorts_first_version", "first_version", "version", unique=True),
)

# A model is the job that fitted it, with the learnt arrays as its blob.
jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("cohort", Text, ForeignKey(cohorts.c.id, ondelete="CASCADE")),
    # No foreign key: a prediction is a record of care, and outlives its model.
    Column("model", Text),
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
    Column("replay_key", Text),
    Column("fingerprint", Text),
    Column("format", Integer, nullable=False),
    Column("error", Text),
    Column("request", Json, nullable=False),
    Column("result", Json),
    Index("ix_jobs_kind", "kind", "id"),
    Index("ix_jobs_caller", "caller", "kind", "id"),
)
_sparse_index(jobs.c.cohort)
_sparse_index(jobs.c.parent)
_sparse_index(jobs.c.lease_until)
_sparse_index(jobs.c.ready_at)
_sparse_index(jobs.c.replay_key, unique=True)

cohort_blobs = _blobs("cohort_blobs", cohorts.c.id)
job_blobs = _blobs("job_blobs", jobs.c.id)

services = Table(
    "services",
    metadata,
    Column("name", Text, primary_key=True),
    # This key is what refuses to delete a published model, or its cohort.
    Column("model", Text, ForeignKey(jobs.c.id, ondelete="RESTRICT"), nullable=False),
    Column("version", Integer, nullable=False),
    Column("published_at", Double, nullable=False),
    Column("listing", Json, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("services", Json),
    Column("digest", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("revoked_at", Double),
)

tokens = Table(
    "tokens",
    metadata,
    Column("purpose", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("key_digest", Text),
    Column("expires_at", Double, nullable=False),
    Index("ix_tokens_expires_at", "expires_at"),
)

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("at", Double, nullable=False),
    Column("caller", Text, nullable=False),
    Column("caller_name", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("subject", Text),
    Column("detail", Json),
)
