"""What a job and a prediction share: a caller asked for it, and can poll it until it ends."""

import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, TypeAlias

from models.errors import Conflict
from models.ids import new_id

Status: TypeAlias = Literal["queued", "running", "done", "failed", "cancelled"]

OPEN: tuple[Status, ...] = ("queued", "running")


class Kind(StrEnum):
    PREDICTION = "prediction"
    MODEL = "model"
    BATCH = "batch"
    EVALUATION = "evaluation"
    # The parts of a batch and of an evaluation.
    CHUNK = "chunk"
    FOLD_FIT = "fold_fit"


@dataclass(kw_only=True)
class Work:
    id: str = field(default_factory=new_id)
    status: Status = "queued"
    caller: str
    error: str | None = None
    created_at: float = field(default_factory=time.time)
    finished_at: float | None = None
    idempotency_key: str | None = None
    fingerprint: str | None = None

    @property
    def ended(self) -> bool:
        return self.status not in OPEN

    @property
    def shown_status(self) -> Status:
        return self.status

    @property
    def progress(self) -> float:
        return float(self.status == "done")

    def require_done(self, kind: Kind) -> None:
        if self.status != "done":
            remedy = self.error or "" if self.ended else "Poll it until its status is done."
            message = f"The {kind} {self.id} cannot be used: its status is {self.shown_status}. {remedy}"
            raise Conflict(message.strip())
