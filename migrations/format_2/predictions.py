"""Predictions leave the jobs table. One that has not ended keeps its job, for the lease."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from migrations.format_2.jobs import partial_index

_NEXT_JOBS = sa.text("SELECT * FROM jobs WHERE kind = 'prediction' AND id > :after ORDER BY id LIMIT 500")
_AS_THEY_ARE = (
    "id",
    "caller",
    "model",
    "created_at",
    "finished_at",
    "idempotency_key",
    "fingerprint",
    "error",
)


def upgrade() -> None:
    predictions, connection, after = _create_table(), op.get_bind(), ""
    while jobs := connection.execute(_NEXT_JOBS, {"after": after}).all():
        connection.execute(predictions.insert(), [_prediction(job) for job in jobs])
        after = jobs[-1].id
    op.execute("DELETE FROM jobs WHERE kind = 'prediction' AND status NOT IN ('queued', 'running')")
    op.execute("UPDATE jobs SET payload = '{}', idempotency_key = NULL WHERE kind = 'prediction'")


def _prediction(job: sa.Row[Any]) -> dict[str, Any]:
    asked, result = json.loads(job.payload), job.result and json.loads(job.result)
    question = {name: asked[name] for name in ("patient", "accept_extremes", "ask_next")}
    chart = {name: asked[name] for name in ("as_of", "dates", "gaps") if name in asked}
    return {
        **{name: getattr(job, name) for name in _AS_THEY_ARE},
        "status": "queued" if job.status == "running" else job.status,
        # Format 1 did not tell the form from the API.
        "source": asked.get("via", "api"),
        "service": asked.get("service"),
        "version": asked.get("version"),
        "risk": result and result["probabilities"][result["event"]],
        "opens_by_link": False,
        "chart": json.dumps(chart) if chart else None,
        "question": json.dumps(question),
        "result": job.result,
    }


def _create_table() -> sa.Table:
    predictions = op.create_table(
        "predictions",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("caller", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("service", sa.Text()),
        sa.Column("version", sa.Integer()),
        sa.Column("risk", sa.Double()),
        sa.Column("reference", sa.Text()),
        sa.Column("batch", sa.Text(), sa.ForeignKey("jobs.id", ondelete="CASCADE")),
        sa.Column("opens_by_link", sa.Boolean(), nullable=False),
        sa.Column("opens_episode", sa.Boolean()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("fingerprint", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("values", sa.LargeBinary()),
        sa.Column("chart", sa.Text()),
        sa.Column("question", sa.Text(), nullable=False),
        sa.Column("result", sa.Text()),
    )
    op.create_index("ix_predictions_caller", "predictions", ["caller", "id"])
    partial_index("predictions", ["service", "opens_episode", "created_at", "id"])
    partial_index("predictions", ["reference", "service", "created_at"])
    partial_index("predictions", ["batch"])
    partial_index("predictions", ["idempotency_key"], unique=True)
    return predictions
