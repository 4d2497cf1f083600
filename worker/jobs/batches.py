"""Scoring a file of patients, a chunk at a time."""

from models.answer import score
from store.claims import Ending
from store.job import Job
from store.store import Store
from worker.library import Library


def score_chunk(job: Job, store: Store, library: Library) -> Ending:
    patients = store.jobs.arrays(job.id, "patients")["values"]
    probabilities = score(library.model(str(job.model)).predictor, patients)
    return Ending("done", blobs={"scores": {"probabilities": probabilities}})


def finish_batch(job: Job, _store: Store, _library: Library) -> Ending:
    """The scores stay with their chunks, and are streamed from there."""
    rows, refused = job.request["rows"], job.request["refused"]
    return Ending("done", {"rows": rows, "scored": rows - refused, "refused": refused})
