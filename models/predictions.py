"""Adding, reading and deleting predictions. One that waits for a runner has a job with the same id."""

from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, select

from models.batch_rows import erase_batch_rows
from models.db.database import Database, Insert, Write, write
from models.db.pages import Page, Paging, read_page
from models.errors import NotFound
from models.ids import first_id
from models.job import Job, NoPayload
from models.jobs import job_row
from models.prediction import Prediction
from models.service_events import predictions_deleted
from models.tables.jobs import jobs
from models.tables.monitoring import outcomes
from models.tables.predictions import predictions
from models.work import Kind

# Only its job knows that a prediction is running.
_STATUS = func.coalesce(jobs.c.status, predictions.c.status).label("status")
_EXPIRED_AT_ONCE = 1000


def _selection(*left_out: str) -> Select[Any]:
    columns = (column for column in predictions.c if column.name not in ("status", *left_out))
    return select(*columns, _STATUS).outerjoin(jobs, jobs.c.id == predictions.c.id)


_WHOLE = _selection()
_WITHOUT_RESULTS = _selection("result")
_BY_ID = _WHOLE.where(predictions.c.id == bindparam("id"))


def prediction_row(prediction: Prediction) -> Insert:
    return predictions, vars(prediction)


def queued(prediction: Prediction) -> tuple[Job[NoPayload, None], list[Insert]]:
    """The job that will answer it, and the rows to store."""
    job: Job[NoPayload, None] = Job(
        id=prediction.id,
        kind=Kind.PREDICTION,
        caller=prediction.caller,
        model=prediction.model,
        payload=NoPayload(),
        ready_at=prediction.created_at,
    )
    return job, [prediction_row(prediction), job_row(job)]


class Predictions:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, prediction_id: str) -> Prediction:
        for row in self._database.read(_BY_ID, id=prediction_id):
            return Prediction(**row)
        raise NotFound(f"There is no prediction {prediction_id}.")

    def with_idempotency_key(self, key: str) -> Prediction | None:
        rows = self._database.read(_WHOLE.where(predictions.c.idempotency_key == key))
        return Prediction(**rows[0]) if rows else None

    def page(
        self,
        paging: Paging,
        results: bool,
        status: str | None = None,
        reference_holds: str | None = None,
        **equal: str | None,
    ) -> Page[Prediction]:
        """A batch's rows are listed only when they are looked for by their reference."""
        wanted: list[ColumnElement[bool]] = [
            predictions.c[column] == value for column, value in equal.items() if value is not None
        ]
        if status:
            wanted.append(_STATUS.in_([status]))
        if reference_holds:
            wanted.append(predictions.c.reference.is_not(None))
            wanted.append(predictions.c.reference.icontains(reference_holds, autoescape=True))
        elif not equal.get("reference"):
            wanted.append(predictions.c.batch.is_(None))
        query = (_WHOLE if results else _WITHOUT_RESULTS).where(*wanted)
        return read_page(self._database, query, predictions.c.id, paging, Prediction)

    def delete(self, prediction_id: str, *also: Write) -> None:
        with self._database.transaction(predictions_deleted(), *also) as connection:
            erase_batch_rows(connection, predictions.c.id == prediction_id)
            # The job first, in the order that its runner locks them.
            connection.execute(jobs.delete().where(jobs.c.id == prediction_id))
            connection.execute(predictions.delete().where(predictions.c.id == prediction_id))
        self.scrub()

    def scrub(self) -> None:
        self._database.scrub(predictions, outcomes)

    def delete_older(self, before: float) -> int:
        """Only some, so as not to hold up other writers."""
        old = predictions.c.id < first_id(before), predictions.c.finished_at < before
        some = select(predictions.c.id).where(*old).limit(_EXPIRED_AT_ONCE)
        if not (ids := [row["id"] for row in self._database.read(some)]):
            return 0
        expired = predictions.c.id.in_(ids)
        with self._database.transaction() as connection:
            # A batch ends after its first rows do, and so outlasts them.
            erase_batch_rows(connection, expired)
            if deleted := connection.execute(predictions.delete().where(expired)).rowcount:
                write(connection, predictions_deleted())
        return deleted
