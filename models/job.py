"""A job: work that was accepted, and in the end its result."""

import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, NamedTuple, TypeAlias

from models.ids import new_id
from models.tables import FORMAT

Status: TypeAlias = Literal["queued", "running", "done", "failed", "cancelled"]
Lane: TypeAlias = Literal["quick", "long"]

LANES: tuple[Lane, ...] = ("quick", "long")
OPEN: tuple[Status, ...] = ("queued", "running")


class Kind(StrEnum):
    PREDICTION = "prediction"
    MODEL = "model"
    BATCH = "batch"
    EVALUATION = "evaluation"
    # The parts of a batch and of an evaluation.
    CHUNK = "chunk"
    TRIAL = "trial"


# Within a lane, lower goes first and the default is 0: a fit must not wait behind a thousand folds.
PRIORITIES = {Kind.CHUNK: 3, Kind.TRIAL: 6}


def lane_of(kind: Kind) -> Lane:
    """Predictions have a lane of their own, so that no long job delays a bedside question."""
    return "quick" if kind == Kind.PREDICTION else "long"


class Message(NamedTuple):
    """All that a queue is told about a job."""

    id: str
    kind: Kind

    @property
    def priority(self) -> int:
        return PRIORITIES.get(self.kind, 0)


@dataclass(kw_only=True)
class Job:
    id: str = field(default_factory=new_id)
    kind: Kind
    status: Status = "queued"
    caller: str
    cohort: str | None = None
    model: str | None = None
    request: dict[str, Any]
    result: Any = None
    error: str | None = None
    # A job with parts becomes ready when the last of them is done, and gathers what they made.
    parent: str | None = None
    position: int = 0
    parts: int = 0
    parts_done: int = 0
    attempts: int = 0
    claim: str | None = None
    lease_until: float | None = None
    # Set only while the job waits for a runner.
    ready_at: float | None = None
    created_at: float = field(default_factory=time.time)
    started_at: float | None = None
    finished_at: float | None = None
    replay_key: str | None = None
    fingerprint: str | None = None
    format: int = FORMAT

    def split(self, kind: Kind, count: int) -> list["Job"]:
        """Make this job's parts."""
        self.parts = count
        shared: dict[str, Any] = {"caller": self.caller, "cohort": self.cohort, "model": self.model}
        return [Job(kind=kind, parent=self.id, position=n, request={}, **shared) for n in range(count)]

    @property
    def ticket(self) -> Message:
        return Message(self.id, self.kind)

    @property
    def ended(self) -> bool:
        return self.status not in OPEN

    @property
    def shown_status(self) -> Status:
        """To its owner, a job is running from when any part of it starts."""
        return "running" if self.status == "queued" and self.started_at else self.status

    @property
    def progress(self) -> float:
        return 1.0 if self.status == "done" else self.parts_done / (self.parts + 1)
