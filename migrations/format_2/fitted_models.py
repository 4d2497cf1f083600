"""A record for each model that a job had fitted, with its validations."""

import json

import sqlalchemy as sa
from alembic import op

_WORDING = ("name", "label", "kind", "unit", "levels", "blank_is_finding")

_FITS = """
SELECT fit.id, fit.cohort, fit.payload, fit.result, fit.finished_at, own.id AS validation
FROM jobs fit LEFT JOIN jobs own ON own.idempotency_key = 'validation of ' || fit.id
WHERE fit.kind = 'model' AND fit.status = 'done'
"""
_KEEP_EXTERNAL_VALIDATIONS = """
INSERT INTO external_validations (id, model, cohort, cohort_name, validated_at, evaluation)
SELECT jobs.id, jobs.model, jobs.cohort, cohorts.name, jobs.finished_at, jobs.result
FROM jobs JOIN cohorts ON cohorts.id = jobs.cohort JOIN fitted_models ON fitted_models.id = jobs.model
WHERE jobs.kind = 'evaluation' AND jobs.status = 'done' AND jobs.cohort <> fitted_models.cohort
"""


def upgrade() -> None:
    fitted_models, answer_schemas = _create_tables()
    connection = op.get_bind()
    for fit in connection.execute(sa.text(_FITS)).all():
        model = {
            "id": fit.id,
            "cohort": fit.cohort,
            "method": json.dumps(json.loads(fit.payload)["method"]),
            "notes": json.dumps(json.loads(fit.result)["notes"]),
            "fitted_at": fit.finished_at,
            "validation": fit.validation,
            "format": 1,
        }
        connection.execute(fitted_models.insert(), model)
        schema = connection.scalar(sa.text("SELECT schema FROM cohorts WHERE id = :id"), {"id": fit.cohort})
        connection.execute(answer_schemas.insert(), {"model": fit.id, "schema": _wording(schema)})
    op.execute("UPDATE jobs SET idempotency_key = NULL WHERE idempotency_key LIKE 'validation of %'")
    op.execute(_KEEP_EXTERNAL_VALIDATIONS)


def _wording(stored: str) -> str:
    schema = json.loads(stored)
    variables = [{name: each[name] for name in _WORDING if name in each} for each in schema["variables"]]
    return json.dumps({"outcome": schema["outcome"], "variables": variables})


def _create_tables() -> tuple[sa.Table, sa.Table]:
    fitted_models = op.create_table(
        "fitted_models",
        sa.Column("id", sa.Text(), sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("cohort", sa.Text(), sa.ForeignKey("cohorts.id", ondelete="CASCADE"), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("notes", sa.Text(), nullable=False),
        sa.Column("fitted_at", sa.Double(), nullable=False),
        sa.Column("validation", sa.Text(), sa.ForeignKey("jobs.id", ondelete="SET NULL")),
        sa.Column("recalibrates", sa.Text()),
        sa.Column("recalibrated_on", sa.Text()),
        sa.Column("format", sa.Integer(), nullable=False),
        sa.Column("schema", sa.Text()),
    )
    op.create_table(
        "external_validations",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("model", sa.Text(), sa.ForeignKey("fitted_models.id", ondelete="CASCADE"), nullable=False),
        sa.Column("cohort", sa.Text(), nullable=False),
        sa.Column("cohort_name", sa.Text(), nullable=False),
        sa.Column("validated_at", sa.Double(), nullable=False),
        sa.Column("evaluation", sa.Text(), nullable=False),
    )
    op.create_index("ix_external_validations_model", "external_validations", ["model"])
    answer_schemas = op.create_table(
        "answer_schemas",
        sa.Column("model", sa.Text(), primary_key=True),
        sa.Column("schema", sa.Text(), nullable=False),
    )
    return fitted_models, answer_schemas
