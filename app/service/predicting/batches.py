"""Scoring a file of patients."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath

import numpy as np
import polars as pl

from app.service.access.callers import Caller
from app.service.runtime.idempotency import Idempotency
from app.service.runtime.records import JobRecords
from app.service.runtime.uploads import read_safely
from bedside.data import TimedOutcome, clean_text
from bedside.explain import result_columns, risk_columns, scored_rows
from bedside.tables import NO_READING_OPTIONS, PatientFile, ReadingOptions, read_patients
from models.batch_rows import as_parquet, read_scored_chunk
from models.db.blobs import Blob
from models.db.database import Write
from models.jobs import BatchJob, Job, Kind
from models.monitors import predictions_deleted
from models.payloads import Batch
from models.service_events import batch_refusals, erasure, unwatched_rows

# Enough chunks to keep several workers busy, each large enough to outweigh its trip through the queue.
_CHUNKS = 16
_MIN_ROWS = 500
_MAX_CELLS = 1_000_000
# A chunk's predictions are written in one transaction, which every other writer waits for.
_MAX_REFERENCES = 2_000
_MAX_FILE_NAME_LENGTH = 200


class Batches(JobRecords[BatchJob]):
    kind = Kind.BATCH
    is_personal = True

    async def start(
        self,
        model: str,
        file: Path,
        accept_extremes: bool,
        caller: Caller,
        idempotency_key: str | None = None,
        *,
        file_name: str | None = None,
        reference: str | None = None,
        options: ReadingOptions = NO_READING_OPTIONS,
    ) -> BatchJob:
        target = await self._resolver.resolve(model, caller)
        schema = await self._resolver.schema(target)
        outcome = schema.outcome

        def start(idempotency: Idempotency) -> BatchJob:
            patients = read_safely(read_patients, file, schema, accept_extremes, options, reference)
            batch = Batch(
                rows=len(patients),
                refused=patients.refused,
                empty=patients.empty or None,
                notices=[*self._model_cache.warnings(target.model), *patients.notices],
                classes=list(outcome.classes),
                event=outcome.event,
                horizons=list(outcome.horizons) if isinstance(outcome, TimedOutcome) else None,
                service=target.service_name,
                version=target.version,
                file_name=clean_text(PureWindowsPath(file_name or "").name)[:_MAX_FILE_NAME_LENGTH] or None,
                reference=reference,
            )
            job: BatchJob = Job(
                kind=self.kind,
                caller=caller.id,
                model=target.model,
                service=batch.service,
                payload=batch,
                **idempotency._asdict(),
            )
            size = _chunk_rows(patients)
            chunks = job.split(Kind.CHUNK, -(-len(patients) // size))
            inputs = ((chunk, _inputs(patients, chunk.position * size, size)) for chunk in chunks)
            events = []
            if batch.service:
                events.append(batch_refusals(batch.service, batch.refused, batch.rows, patients.refusals))
                if not reference:
                    events.append(unwatched_rows(batch.service, batch.scored))
            return self._admission.queue_long(job, caller, chunks, inputs, *events)

        body = [
            model,
            file,
            accept_extremes,
            *([reference, options] if reference or options != NO_READING_OPTIONS else []),
        ]
        return await self._admission.accept_long(Kind.BATCH, caller, idempotency_key, body, start)

    def rows(self, batch_id: str, caller: Caller) -> Iterator[pl.DataFrame]:
        """The scored rows in the file's order, a chunk at a time."""
        batch = self.find_done(batch_id, caller).payload
        self._audit_log.record(caller, "batch.export", batch_id)
        names = risk_columns(batch.classes, batch.horizons or ())
        return (self._scored(chunk, names) for chunk in self._store.jobs.part_ids(batch_id))

    def cancel(self, record_id: str, caller: Caller) -> BatchJob:
        """The cancelled batch. Its finished chunks' predictions are deleted, since nobody saw their risks."""
        job = super().cancel(record_id, caller)
        if job.payload.reference:
            self._store.deletions.discard_batch_rows(job.id, *_rows_deleted(job))
        return job

    def _delete(self, record: BatchJob, *also: Write) -> None:
        super()._delete(record, *also, *_rows_deleted(record))

    def _scored(self, chunk_id: str, names: list[str]) -> pl.DataFrame:
        chunk = read_scored_chunk(self._store.jobs, chunk_id)
        return scored_rows(chunk.own, result_columns(names, chunk.probabilities, chunk.errors, chunk.notes))


def _inputs(patients: PatientFile, start: int, size: int) -> Mapping[str, Blob]:
    rows = slice(start, start + size)
    arrays = patients.given.rows(rows)._asdict()
    if patients.references is not None:
        references = np.array(patients.references[rows].to_list(), np.str_)
        arrays |= {"references": references, "first_row": np.array(start)}
    texts = {"error": patients.errors[rows], "notes": patients.notes[rows]}
    return {
        "patients": arrays,
        "own": as_parquet(patients.passthrough.slice(start, size)),
        "errors": as_parquet(pl.DataFrame(texts, dict.fromkeys(texts, pl.String))),
    }


def _rows_deleted(job: BatchJob) -> list[Write]:
    """The events that tell a service's monitor that the batch's predictions are gone."""
    service = job.payload.service
    return [predictions_deleted(), erasure(service)] if service and job.payload.reference else []


def _chunk_rows(patients: PatientFile) -> int:
    rows, columns = patients.given.values.shape
    max_rows = _MAX_CELLS // columns
    if patients.references is not None:
        max_rows = min(_MAX_CELLS // len(patients.schema.variables), _MAX_REFERENCES)
    return max(1, min(max(-(-rows // _CHUNKS), _MIN_ROWS), max_rows))
