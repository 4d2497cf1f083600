"""A model's validations: the external ones that it keeps, and the link to its own cross-validation."""

import time
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain, islice

from sqlalchemy import Column, Connection, Double, ForeignKey, Index, Table, Text, bindparam, select

from bedside.evaluation import Evaluation, external_no_skill_warning, no_skill_warning
from models.db.columns import Json, metadata
from models.db.database import Database, Insert, Write
from models.fitted_models import FittedModel, fitted_models
from models.jobs import jobs
from models.upgrades import upgrade_evaluation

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


_MAX_REMEMBERED = 1024
_DONE_VALIDATION = select(jobs.c.id).where(
    fitted_models.c.id == bindparam("model"), jobs.c.id == fitted_models.c.validation, jobs.c.status == "done"
)
_EXTERNAL_IDS = select(external_validations.c.id).where(external_validations.c.model == bindparam("model"))


@dataclass(frozen=True, kw_only=True)
class ExternalValidation:
    # The evaluation that made it, followed by a dot and a number if it compared several models.
    id: str
    model: str
    cohort: str
    cohort_name: str
    validated_at: float = field(default_factory=time.time)
    evaluation: Evaluation

    @property
    def evaluation_id(self) -> str:
        return self.id.partition(".")[0]


def validation_row(validation: ExternalValidation) -> Insert:
    return external_validations, vars(validation)


def validation_removal(evaluation_id: str) -> Write:
    """A write that deletes the external validations that this evaluation made."""
    ids = external_validations.c.id
    return external_validations.delete().where(
        (ids == evaluation_id) | ids.startswith(f"{evaluation_id}.", autoescape=True)
    )


class ValidationUnderWay(Exception):
    """Another caller has just started the model's cross-validation."""


def validation_link(model: FittedModel, evaluation_id: str) -> Write:
    """A write that makes this the model's cross-validation. It fails if another was linked meanwhile."""

    def link(connection: Connection) -> None:
        unchanged = (
            fitted_models.c.id == model.id,
            fitted_models.c.validation.is_not_distinct_from(model.validation),
        )
        if not connection.execute(
            fitted_models.update().where(*unchanged).values(validation=evaluation_id)
        ).rowcount:
            raise ValidationUnderWay

    return link


class ExternalValidations:
    def __init__(self, database: Database) -> None:
        self._database = database
        # A finished evaluation never changes, and is large.
        self._own_warning = lru_cache(_MAX_REMEMBERED)(self._read_own_warning)
        self._external_warning = lru_cache(_MAX_REMEMBERED)(self._read_external_warning)

    def warnings(self, model_id: str) -> list[str]:
        """The warning, if any, that the model's validations add to each of its answers."""
        read = partial(self._database.read, model=model_id)
        found = chain(
            (self._own_warning(row["id"]) for row in read(_DONE_VALIDATION)),
            (self._external_warning(row["id"]) for row in read(_EXTERNAL_IDS)),
        )
        return list(islice(filter(None, found), 1))

    def _read_own_warning(self, evaluation_id: str) -> str | None:
        rows = self._database.read(select(jobs.c.result).where(jobs.c.id == evaluation_id))
        return no_skill_warning(upgrade_evaluation(rows[0]["result"])) if rows else None

    def _read_external_warning(self, validation_id: str) -> str | None:
        columns = external_validations.c
        rows = self._database.read(select(columns.evaluation).where(columns.id == validation_id))
        return external_no_skill_warning(upgrade_evaluation(rows[0]["evaluation"])) if rows else None

    def of_model(self, model_id: str) -> list[ExternalValidation]:
        """The model's external validations, newest first."""
        query = select(external_validations).where(external_validations.c.model == model_id)
        rows = self._database.read(query.order_by(external_validations.c.id.desc()))
        return [
            ExternalValidation(**{**row, "evaluation": upgrade_evaluation(row["evaluation"])}) for row in rows
        ]
