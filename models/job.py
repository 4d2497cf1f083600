"""A job: work that waits for a runner, with its lease and a payload of its kind's type."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from pydantic import TypeAdapter

from bedside.data import Value
from bedside.evaluation import Evaluation
from models.batches import Batch, BatchCounts
from models.evaluations import AnyDesign
from models.fitted_models import Fit, FitResult
from models.work import Kind, Status, Work

Payload = TypeVar("Payload", bound=Value, covariant=True)
Made = TypeVar("Made", covariant=True)
Queue: TypeAlias = Literal["quick", "long"]

QUEUES: tuple[Queue, ...] = ("quick", "long")
# Within a queue, lower goes first and the default is 0: a fit must not wait behind a thousand folds.
PRIORITIES = {Kind.CHUNK: 3, Kind.FOLD_FIT: 6}
PRIORITY_STEPS = list(range(9))


class NoPayload(Value):
    """A part reads its parent, and a prediction's job reads the prediction."""


_PAYLOADS: dict[Kind, TypeAdapter[Any]] = dict.fromkeys(Kind, TypeAdapter(NoPayload)) | {
    Kind.MODEL: TypeAdapter(Fit),
    Kind.BATCH: TypeAdapter(Batch),
    Kind.EVALUATION: TypeAdapter(AnyDesign),
}


def queue_of(kind: Kind) -> Queue:
    """Predictions have a queue of their own, so that no long job delays a bedside question."""
    return "quick" if kind == Kind.PREDICTION else "long"


class Message(NamedTuple):
    """All that a queue is told about a job."""

    id: str
    kind: Kind
    # How many jobs its caller had open already.
    behind: int = 0

    @property
    def priority(self) -> int:
        """Callers take turns: one with little waiting goes ahead of one with a lot."""
        return PRIORITIES.get(self.kind, 0) + (self.behind >= 2) + (self.behind >= 50)


@dataclass(kw_only=True)
class Job(Work, Generic[Payload, Made]):
    kind: Kind
    cohort: str | None = None
    model: str | None = None
    service: str | None = None
    payload: Payload
    result: Made | None = None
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
    started_at: float | None = None

    @staticmethod
    def from_row(**row: Any) -> "AnyJob":
        kind = Kind(row["kind"])
        typed: Mapping[str, Any] = {"kind": kind, "payload": _PAYLOADS[kind].validate_python(row["payload"])}
        return Job(**{**row, **typed})

    def split(self, kind: Kind, count: int) -> list["Part"]:
        """Make this job's parts."""
        self.parts = count
        shared: dict[str, Any] = {"caller": self.caller, "cohort": self.cohort, "model": self.model}
        return [
            Job(kind=kind, parent=self.id, position=n, payload=NoPayload(), **shared) for n in range(count)
        ]

    @property
    def message(self) -> Message:
        return Message(self.id, self.kind)

    @property
    def shown_status(self) -> Status:
        """To its owner, a job is running from when any part of it starts."""
        return "running" if self.status == "queued" and self.started_at else self.status

    @property
    def progress(self) -> float:
        return 1.0 if self.status == "done" else self.parts_done / (self.parts + 1)


AnyJob: TypeAlias = Job[Any, Any]
FitJob: TypeAlias = Job[Fit, FitResult]
BatchJob: TypeAlias = Job[Batch, BatchCounts]
EvaluationJob: TypeAlias = Job[AnyDesign, Evaluation]
Part: TypeAlias = Job[NoPayload, None]
