"""Scoring a file of patients."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path

import polars as pl

from app.service.access.callers import Caller
from app.service.idempotency import Idempotency
from app.service.records import JobRecords
from bedside.tables.export import scored_rows
from bedside.tables.patients import PatientFile, read_patients
from models.batches import Batch
from models.blobs import Blob
from models.job import BatchJob, Job
from models.work import Kind

# Enough chunks to keep several workers busy, each large enough to outweigh its trip through the queue.
_CHUNKS = 16
_FEWEST_ROWS = 500
_MOST_CELLS = 1_000_000


class Batches(JobRecords[BatchJob]):
    kind, is_personal = Kind.BATCH, True

    async def start(
        self,
        model: str,
        file: Path,
        accept_extremes: bool,
        caller: Caller,
        idempotency_key: str | None = None,
    ) -> BatchJob:
        target = await self._resolver.resolve(model, caller)
        schema = await self._resolver.schema(target)

        def start(idempotency: Idempotency) -> BatchJob:
            patients = read_patients(file, schema, accept_extremes)
            rows, variables = patients.values.shape
            batch = Batch(
                rows=rows,
                refused=rows - patients.errors.count(None),
                notices=patients.notices,
                classes=list(schema.outcome.classes),
                event=schema.outcome.event,
                service=target.service_name,
                version=target.version,
            )
            job: BatchJob = Job(
                kind=self.kind, caller=caller.id, model=target.model, payload=batch, **idempotency._asdict()
            )
            size = max(1, min(max(-(-rows // _CHUNKS), _FEWEST_ROWS), _MOST_CELLS // variables))
            chunks = job.split(Kind.CHUNK, max(1, -(-rows // size)))
            inputs = ((chunk, _inputs(patients, chunk.position * size, size)) for chunk in chunks)
            return self._admission.queue_long(job, caller, chunks, inputs)

        body = [model, file, accept_extremes]
        return await self._admission.accept_long(Kind.BATCH, caller, idempotency_key, body, start)

    def rows(self, batch_id: str, caller: Caller) -> Iterator[pl.DataFrame]:
        """The scored rows in the file's order, a chunk at a time."""
        job = self.find_done(batch_id, caller)
        self._audit_log.record(caller, "batch.export", batch_id)
        return (self._scored(chunk, job.payload.classes) for chunk in self._store.jobs.part_ids(batch_id))

    def _scored(self, chunk_id: str, classes: list[str]) -> pl.DataFrame:
        own, errors = (
            pl.read_parquet(b"".join(self._store.jobs.file(chunk_id, name))) for name in ("own", "errors")
        )
        probabilities = self._store.jobs.arrays(chunk_id, "scores")["probabilities"]
        return scored_rows(own, classes, probabilities, errors["error"].to_list())


def _inputs(patients: PatientFile, start: int, size: int) -> Mapping[str, Blob]:
    rows = slice(start, start + size)
    return {
        "patients": {"values": patients.values[rows]},
        "own": _parquet(patients.passthrough.slice(start, size)),
        "errors": _parquet(pl.DataFrame({"error": patients.errors[rows]}, {"error": pl.String})),
    }


def _parquet(frame: pl.DataFrame) -> io.BytesIO:
    file = io.BytesIO()
    frame.write_parquet(file)
    file.seek(0)
    return file
