"""Published names, and every version that each has had."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Integer, Table, Text

from models.db.columns import Typed, metadata
from models.listing import Listing
from models.tables.fitted_models import fitted_models

# Rows are only ever added.
service_versions = Table(
    "service_versions",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, primary_key=True, autoincrement=False),
    # No foreign keys: a past version's model may be deleted.
    Column("model", Text, nullable=False),
    Column("cohort", Text, nullable=False),
    Column("listing", Typed(Listing), nullable=False),
    Column("listing_is_lost", Boolean, nullable=False),
    Column("published_at", Double, nullable=False),
    Column("published_by", Text),
    Column("restores", Integer),
)

# The version that each name stands for now.
services = Table(
    "services",
    metadata,
    Column("name", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    # This key is what refuses to delete a published model, or its cohort.
    Column("model", Text, ForeignKey(fitted_models.c.id, ondelete="RESTRICT"), nullable=False),
)
