"""Who calls, how they prove it, and the audit log."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, LargeBinary, Table, Text

from models.db.columns import Json, metadata

principals = Table(
    "principals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("issuer", Text),
    Column("subject", Text),
)

credentials = Table(
    "credentials",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("principal", Text, ForeignKey(principals.c.id), nullable=False),
    Column("role", Text, nullable=False),
    Column("services", Json),
    Column("key_digest", Text),
    Column("sealed", LargeBinary),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("revoked_at", Double),
    Index("ix_credentials_expires_at", "expires_at"),
)

# The ids of an EHR's tokens and of finished sign-ins, each of which is accepted once.
used_tokens = Table(
    "used_tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires_at", Double, nullable=False),
    Index("ix_used_tokens_expires_at", "expires_at"),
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
