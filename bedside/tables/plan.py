"""A plan: all that is decided about what a table means, with the reasons and what is still unsure."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from bedside.data import EventBasis, Finding, Question

Role: TypeAlias = Literal[
    "predictor",
    # Names a patient, a stay or the like.
    "id",
    "row_number",
    "date",
    # How long the patient was followed, or something that gives that away.
    "follow_up",
    # Known only after the moment of prediction.
    "afterwards",
    # Free text, or a constant.
    "unusable",
    # Left out for no other reason than that the dictionary says so.
    "ignored",
]


@dataclass(frozen=True)
class ColumnPlan:
    role: Role = "predictor"
    # Why it does not predict.
    reason: str | None = None
    # Set where a predictor is to be read otherwise than its cells were.
    kind: Literal["category", "code"] | None = None
    levels: dict[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    # None if the plan is certain.
    question: Question | None = None


@dataclass(frozen=True)
class OutcomePlan:
    event: str
    event_basis: EventBasis
    # The statuses that mean "no event when last seen". The first names them all.
    censored: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    questions: tuple[Question, ...] = ()


@dataclass(frozen=True)
class Plan:
    outcome: OutcomePlan
    # For each column but the outcome and its time, by name.
    columns: dict[str, ColumnPlan]
    # The ids that repeat, with the patient's first.
    repeating_ids: tuple[str, ...]
    # The column whose rows stay together in every fold.
    group: str | None

    @property
    def questions(self) -> list[Question]:
        """All that is unsure, with the outcome's first."""
        return [*self.outcome.questions, *(each.question for each in self.columns.values() if each.question)]
