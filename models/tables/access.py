"""Keys, short-lived tokens and the audit log."""

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table, Text

from models.tables.columns import Json, metadata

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
