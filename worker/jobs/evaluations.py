"""Cross-validation, a fold at a time, and validation on a second cohort."""

import numpy as np

from bedside.arrays import Arrays
from bedside.evaluation.external import validate
from bedside.evaluation.fold_fits import run_trial
from bedside.evaluation.plan import Design
from bedside.evaluation.reporting import Columns
from bedside.evaluation.summary import out_of_fold, summarise
from bedside.patients import translate
from models.claims import JobResult
from models.job import Job, Kind
from models.store import Store
from worker.model_cache import ModelCache


def run_one_trial(job: Job, store: Store, model_cache: ModelCache) -> JobResult:
    design = Design.model_validate(store.jobs.get(Kind.EVALUATION, str(job.parent)).request)
    return JobResult(
        "done", blobs={"trial": run_trial(model_cache.cohort(str(job.cohort)), design, job.position)}
    )


def finish_evaluation(job: Job, store: Store, model_cache: ModelCache) -> JobResult:
    cohort = model_cache.cohort(str(job.cohort))
    if job.parts:
        design = Design.model_validate(job.request)
        trials = [store.jobs.arrays(part, "trial") for part in store.jobs.part_ids(job.id)]
        evaluation, columns = summarise(cohort, design, trials), out_of_fold(cohort, design, trials)
    else:
        model = model_cache.model(str(job.model))
        outside = translate(cohort, model.predictor.cohort.schema)
        evaluation, columns = validate(model.predictor, model.method, outside)
    return JobResult("done", evaluation, blobs={"predictions": _storable(columns)})


def _storable(columns: Columns) -> Arrays:
    """Text as UTF-8 bytes, since an array of Python strings would need pickle."""
    return {
        name: np.strings.encode(column.astype(str)) if column.dtype == object else column
        for name, column in columns.items()
    }
