"""Adding, reading and deleting jobs. What happens to a job in between is in `claims`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import bindparam, func, select
from sqlalchemy.exc import IntegrityError

from bedside.data import Arrays
from models.db.blobs import Blob, Blobs, read_blobs, sweep_request
from models.db.database import Database, Insert, Write
from models.db.pages import Page, Paging, read_page
from models.errors import Conflict, NotFound
from models.ids import first_id
from models.job import AnyJob, Job
from models.service_events import predictions_deleted
from models.tables.jobs import jobs
from models.tables.monitoring import outcomes
from models.tables.predictions import predictions
from models.work import OPEN, Kind

_BY_ID = select(jobs).where(jobs.c.id == bindparam("id"))
_WITHOUT_RESULTS = select(*(column for column in jobs.c if column.name != "result"))
_EXPIRED_AT_ONCE = 20
_ROWS_AT_ONCE = 5000


def job_row(job: AnyJob) -> Insert:
    return jobs, vars(job)


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._blobs = Blobs(database)

    def add(
        self, family: list[AnyJob], blobs: Iterable[tuple[AnyJob, Mapping[str, Blob]]], *also: Write
    ) -> None:
        """Store a job and then its parts, with their inputs, all or nothing."""
        named = ((job.id, name, blob) for job, own in blobs for name, blob in own.items())
        with self._blobs.staged(named) as rest, self._database.transaction(*rest, *also) as connection:
            connection.execute(jobs.insert(), [vars(job) for job in family])

    def get(self, kind: Kind, job_id: str) -> AnyJob:
        for row in self._database.read(_BY_ID, id=job_id):
            if row["kind"] == kind:
                return Job.from_row(**row)
        raise NotFound(f"There is no {kind} {job_id}.")

    def with_idempotency_key(self, key: str) -> AnyJob | None:
        rows = self._database.read(select(jobs).where(jobs.c.idempotency_key == key))
        return Job.from_row(**rows[0]) if rows else None

    def page(self, kind: Kind, paging: Paging, results: bool, **equal: str | None) -> Page[AnyJob]:
        wanted = (jobs.c[column] == value for column, value in equal.items() if value is not None)
        query: Any = (select(jobs) if results else _WITHOUT_RESULTS).where(jobs.c.kind == kind, *wanted)
        return read_page(self._database, query, jobs.c.id, paging, Job.from_row)

    def part_ids(self, job_id: str) -> list[str]:
        query = select(jobs.c.id).where(jobs.c.parent == job_id).order_by(jobs.c.position)
        return [row["id"] for row in self._database.read(query)]

    def count_open_long(self) -> Counter[str]:
        """Each caller's fits, batches and evaluations that have not ended; their parts do not count."""
        kinds = (Kind.MODEL, Kind.BATCH, Kind.EVALUATION)
        query = select(jobs.c.caller).where(jobs.c.kind.in_(kinds), jobs.c.status.in_(OPEN))
        return Counter(row["caller"] for row in self._database.read(query))

    def count_open_predictions(self) -> Counter[str]:
        query = select(jobs.c.caller, func.count().label("open")).where(jobs.c.kind == Kind.PREDICTION)
        return Counter(
            {row["caller"]: row["open"] for row in self._database.read(query.group_by(jobs.c.caller))}
        )

    def arrays(self, job_id: str, name: str) -> Arrays:
        return self._blobs.arrays(job_id, name)

    def whole_blobs(self, job_id: str, *names: str) -> dict[str, bytes]:
        with self._database.connect() as connection:
            return read_blobs(connection, job_id, *names)

    def delete(self, job_id: str, *also: Write) -> None:
        own = select(predictions.c.id).where(predictions.c.batch == job_id)
        if had_predictions := bool(self._database.read(own.limit(1))):
            also = (predictions_deleted(), *also)
        # A batch may hold a million predictions. Only the last of them go in its own transaction.
        while self._database.read(own.offset(_ROWS_AT_ONCE).limit(1)):
            some = predictions.c.id.in_(own.limit(_ROWS_AT_ONCE))
            self._database.write_and_pause(predictions.delete().where(some))
        try:
            with self._database.transaction(sweep_request(), *also) as connection:
                connection.execute(jobs.delete().where(jobs.c.id == job_id))
        except IntegrityError:
            raise Conflict("This model is published. Withdraw its services first.") from None
        self._blobs.sweep()
        if had_predictions:
            self._database.scrub(predictions, outcomes)

    def delete_older_batches(self, before: float) -> int:
        """Only some, so that a stop need not wait."""
        old = (jobs.c.kind == Kind.BATCH, jobs.c.id < first_id(before), jobs.c.finished_at < before)
        expired = self._database.read(select(jobs.c.id).where(*old).limit(_EXPIRED_AT_ONCE))
        for row in expired:
            self.delete(row["id"])
        return len(expired)
