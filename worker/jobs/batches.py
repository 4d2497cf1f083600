"""Scoring a file of patients, a chunk at a time."""

from bedside.answer import score
from models.claims import JobResult
from models.job import Job
from models.store import Store
from worker.model_cache import ModelCache


def score_chunk(job: Job, store: Store, model_cache: ModelCache) -> JobResult:
    patients = store.jobs.arrays(job.id, "patients")["values"]
    probabilities = score(model_cache.model(str(job.model)).predictor, patients)
    return JobResult("done", blobs={"scores": {"probabilities": probabilities}})


def finish_batch(job: Job, _store: Store, _model_cache: ModelCache) -> JobResult:
    """The scores stay with their chunks, and are streamed from there."""
    rows, refused = job.request["rows"], job.request["refused"]
    return JobResult("done", {"rows": rows, "scored": rows - refused, "refused": refused})
