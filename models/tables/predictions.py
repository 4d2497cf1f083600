"""Predictions: the record of care."""

from sqlalchemy import Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from models.db.columns import Json, Typed, Vector, metadata, sparse_index
from models.prediction import Chart, Question
from models.tables.jobs import jobs

predictions = Table(
    "predictions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("status", Text, nullable=False),
    Column("caller", Text, nullable=False),
    Column("source", Text, nullable=False),
    # No foreign key: a prediction outlives its model.
    Column("model", Text, nullable=False),
    Column("service", Text),
    Column("version", Integer),
    Column("risk", Double),
    Column("reference", Text),
    Column("batch", Text, ForeignKey(jobs.c.id, ondelete="CASCADE")),
    Column("opens_by_link", Boolean, nullable=False),
    Column("opens_episode", Boolean),
    Column("created_at", Double, nullable=False),
    Column("finished_at", Double),
    Column("idempotency_key", Text),
    Column("fingerprint", Text),
    Column("error", Text),
    # Last, so that SQLite reaches the other columns without reading through these.
    Column("values", Vector),
    Column("chart", Typed(Chart)),
    Column("question", Typed(Question), nullable=False),
    Column("result", Json),
    Index("ix_predictions_caller", "caller", "id"),
)
sparse_index(predictions.c.service, predictions.c.opens_episode, predictions.c.created_at, predictions.c.id)
sparse_index(predictions.c.reference, predictions.c.service, predictions.c.created_at)
sparse_index(predictions.c.batch)
sparse_index(predictions.c.idempotency_key, unique=True)
