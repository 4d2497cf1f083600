"""Scoring a file of patients, a chunk at a time."""

from models.batches import BatchCounts
from models.claims import JobResult
from models.job import BatchJob, Part
from models.store import Store
from worker.model_cache import ModelCache


def score_chunk(job: Part, store: Store, model_cache: ModelCache) -> JobResult:
    patients = store.jobs.arrays(job.id, "patients")["values"]
    probabilities = model_cache.model(str(job.model)).score(patients)
    return JobResult("done", blobs={"scores": {"probabilities": probabilities}})


def finish_batch(job: BatchJob, _store: Store, _model_cache: ModelCache) -> JobResult:
    """The scores stay with their chunks, and are streamed from there."""
    rows, refused = job.payload.rows, job.payload.refused
    return JobResult("done", BatchCounts(rows=rows, scored=rows - refused, refused=refused))
