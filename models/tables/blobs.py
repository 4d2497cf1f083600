"""Files and arrays, in pieces. Each has the id of a cohort or a job, which a model shares with its fit."""

from sqlalchemy import Column, Double, Integer, LargeBinary, Table, Text

from models.db.columns import metadata

# No foreign key: a large blob is written before its owner and deleted after it, a piece at a time.
blobs = Table(
    "blobs",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("piece", Integer, primary_key=True, autoincrement=False),
    Column("data", LargeBinary, nullable=False),
)

# Owners that are not stored yet, or no longer. A row whose time has passed calls for a sweep.
absent_owners = Table(
    "absent_owners",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("keep_until", Double, nullable=False),
)
