"""What an evaluation was asked to do, and the external validations that a model keeps."""

import time
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeAlias

from pydantic import Discriminator, Tag
from sqlalchemy import select

from bedside.evaluation.plan import Design
from bedside.evaluation.report import Evaluation
from bedside.value import Value
from models.database import Database, Insert, Write
from models.tables.fitted_models import external_validations


class ExternalDesign(Value):
    """Score the job's stored model on the job's cohort."""


def _kind_of_design(design: Any) -> str:
    return "folds" if "methods" in design else "external"


AnyDesign: TypeAlias = Annotated[
    Annotated[Design, Tag("folds")] | Annotated[ExternalDesign, Tag("external")],
    Discriminator(_kind_of_design),
]


@dataclass(frozen=True, kw_only=True)
class ExternalValidation:
    # The evaluation that made it.
    id: str
    model: str
    cohort: str
    cohort_name: str
    validated_at: float = field(default_factory=time.time)
    evaluation: Evaluation


def validation_row(validation: ExternalValidation) -> Insert:
    return external_validations, vars(validation)


def validation_removal(evaluation_id: str) -> Write:
    return external_validations.delete().where(external_validations.c.id == evaluation_id)


class ExternalValidations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def of_model(self, model_id: str) -> list[ExternalValidation]:
        """Newest first."""
        query = select(external_validations).where(external_validations.c.model == model_id)
        rows = self._database.read(query.order_by(external_validations.c.id.desc()))
        return [ExternalValidation(**row) for row in rows]
