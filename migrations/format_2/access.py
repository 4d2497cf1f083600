"""Principals and credentials. A key's id becomes its principal's too, since other records hold it."""

import sqlalchemy as sa
from alembic import op

_COPIES = (
    "INSERT INTO principals (id, name) SELECT id, name FROM keys",
    """INSERT INTO credentials
        (id, kind, digest, principal, role, services, created_at, expires_at, revoked_at)
    SELECT id, 'key', digest, id, role, services, created_at, expires_at, revoked_at FROM keys""",
    "INSERT INTO principals (id, name) VALUES ('admin', 'admin key')",
    # A session that no stored key opened is the admin key's. What it allows is still looked up from its key.
    """INSERT INTO credentials
        (id, kind, digest, principal, role, services, key_digest, created_at, expires_at)
    SELECT substr(t.digest, 1, 32), t.purpose, t.digest, coalesce(k.id, 'admin'), coalesce(k.role, 'admin'),
        k.services, t.key_digest, t.expires_at - CASE t.purpose WHEN 'link' THEN 1800 ELSE 43200 END,
        t.expires_at
    FROM tokens t LEFT JOIN keys k ON k.digest = t.key_digest WHERE t.purpose IN ('link', 'session')""",
    "INSERT INTO used_tokens SELECT digest, expires_at FROM tokens WHERE purpose = 'nonce'",
)


def upgrade() -> None:
    op.create_table(
        "principals",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("issuer", sa.Text()),
        sa.Column("subject", sa.Text()),
    )
    op.create_table(
        "credentials",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False, unique=True),
        sa.Column("principal", sa.Text(), sa.ForeignKey("principals.id"), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("services", sa.Text()),
        sa.Column("key_digest", sa.Text()),
        sa.Column("sealed", sa.LargeBinary()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double()),
        sa.Column("revoked_at", sa.Double()),
    )
    op.create_index("ix_credentials_expires_at", "credentials", ["expires_at"])
    op.create_table(
        "used_tokens",
        sa.Column("digest", sa.Text(), primary_key=True),
        sa.Column("expires_at", sa.Double(), nullable=False),
    )
    op.create_index("ix_used_tokens_expires_at", "used_tokens", ["expires_at"])
    for copy in _COPIES:
        op.execute(copy)
    op.drop_table("tokens")
    op.drop_table("keys")
