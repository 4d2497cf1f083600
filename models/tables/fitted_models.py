"""Fitted models, with their validations."""

from sqlalchemy import Column, Double, ForeignKey, Index, Integer, Table, Text

from bedside.methods import AnyMethod
from models.db.columns import Json, Typed, metadata
from models.tables.cohorts import cohorts
from models.tables.jobs import jobs

fitted_models = Table(
    "fitted_models",
    metadata,
    Column("id", Text, ForeignKey(jobs.c.id, ondelete="CASCADE"), primary_key=True),
    Column("cohort", Text, ForeignKey(cohorts.c.id, ondelete="CASCADE"), nullable=False),
    Column("method", Typed(AnyMethod), nullable=False),
    Column("notes", Json, nullable=False),
    Column("fitted_at", Double, nullable=False),
    Column("validation", Text, ForeignKey(jobs.c.id, ondelete="SET NULL")),
    Column("recalibrates", Text),
    Column("recalibrated_on", Text),
    Column("format", Integer, nullable=False),
    # Only where the model takes other variables than its cohort has.
    Column("schema", Json),
)


# No foreign key: saved answers are worded from this after their model has gone.
answer_schemas = Table(
    "answer_schemas",
    metadata,
    Column("model", Text, primary_key=True),
    Column("schema", Json, nullable=False),
)

# Figures only, so they stay when the cohort that gave them is deleted.
external_validations = Table(
    "external_validations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, ForeignKey(fitted_models.c.id, ondelete="CASCADE"), nullable=False),
    Column("cohort", Text, nullable=False),
    Column("cohort_name", Text, nullable=False),
    Column("validated_at", Double, nullable=False),
    Column("evaluation", Json, nullable=False),
    Index("ix_external_validations_model", "model"),
)
