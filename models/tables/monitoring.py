"""Outcomes, and what the monitor keeps of each service."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
)

from models.db.columns import Json, metadata
from models.tables.predictions import predictions

# What happened to a predicted patient. It is kept with the prediction that opened the episode.
outcomes = Table(
    "outcomes",
    metadata,
    Column("prediction", Text, ForeignKey(predictions.c.id, ondelete="CASCADE"), primary_key=True),
    # The prediction's own, here so that an index gives a service's outcomes in the order of asking.
    Column("service", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("at", Double),
    Column("time", Double),
    Column("treated", Boolean, nullable=False),
    Column("recorded_at", Double, nullable=False),
    Column("caller", Text, nullable=False),
    Index("ix_outcomes_service", "service", "asked_at", "prediction"),
)

# Refusals and the fate of cards, until the monitor has counted them. They hold no patient's values.
service_events = Table(
    "service_events",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("service", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("kind", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("count", Integer, nullable=False),
    Column("among", Integer),
    Column("variables", Json),
    Index("ix_service_events_service", "service", "id"),
)

# A service's use, by day since 1970 in UTC. The counts outlive the predictions.
service_counts = Table(
    "service_counts",
    metadata,
    Column("service", Text, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("kind", Text, primary_key=True),
    Column("count", BigInteger, nullable=False),
)

monitors = Table(
    "monitors",
    metadata,
    Column("service", Text, primary_key=True),
    # Goes up whenever outcomes are recorded or predictions deleted.
    Column("changes", BigInteger, nullable=False),
    # One process at a time does a service's monitoring.
    Column("claim", Text),
    Column("lease_until", Double),
    Column("standing", Json),
    Column("report", Json),
    Column("state", LargeBinary),
)
