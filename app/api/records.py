"""Jobs as the API shows them."""

from datetime import UTC, datetime
from typing import Any, NotRequired

from typing_extensions import TypedDict

from bedside.evaluation.report import Evaluation
from bedside.methods.catalogue import AnyMethod
from bedside.results import Result
from models.job import Job, Status


class Accepted(TypedDict):
    """Poll the address in `Location`."""

    id: str
    status: Status


class Record(Accepted):
    progress: float
    created_at: datetime
    finished_at: NotRequired[datetime]
    error: NotRequired[str]


class Answered(Record):
    """`service` and `version` are there when the model was asked for by a published name."""

    model: str
    service: NotRequired[str]
    version: NotRequired[int]


class PredictionRecord(Answered):
    patient: NotRequired[dict[str, Any]]
    accept_extremes: bool
    ask_next: bool
    result: NotRequired[Result]


class BatchCounts(TypedDict):
    rows: int
    scored: int
    refused: int


class BatchRecord(Answered):
    """`notices` say how the file was read, such as which variables it lacks."""

    rows: int
    refused: int
    notices: list[str]
    classes: list[str]
    event: str
    result: NotRequired[BatchCounts]


class EvaluationRecord(Record):
    """A cross-validation also repeats its design."""

    cohort: str
    model: NotRequired[str]
    result: NotRequired[Evaluation]


class Fitted(TypedDict):
    rows: int
    notes: list[str]


class ModelRecord(Record):
    """`validation` is the cross-validation that a model gets when it is first published."""

    cohort: str
    method: AnyMethod
    result: NotRequired[Fitted]
    services: NotRequired[list[str]]
    validation: NotRequired[EvaluationRecord]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def record(job: Job) -> dict[str, Any]:
    shown = {
        "id": job.id,
        "status": job.shown_status,
        "progress": job.progress,
        "created_at": moment(job.created_at),
        "finished_at": job.finished_at and moment(job.finished_at),
        "cohort": job.cohort,
        "model": job.model,
        **job.request,
        "result": job.result,
        "error": job.error,
    }
    return {name: value for name, value in shown.items() if value is not None}
