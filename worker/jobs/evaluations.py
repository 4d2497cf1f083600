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
from models.evaluations import ExternalValidation, validation_row
from models.job import EvaluationJob, Part
from models.store import Store
from models.work import Kind
from worker.model_cache import ModelCache


def fit_fold(job: Part, store: Store, model_cache: ModelCache) -> JobResult:
    design: Design = store.jobs.get(Kind.EVALUATION, str(job.parent)).payload
    fold_fit = run_trial(model_cache.cohort(str(job.cohort)), design, job.position)
    return JobResult("done", blobs={"fold_fit": fold_fit})


def finish_evaluation(job: EvaluationJob, store: Store, model_cache: ModelCache) -> JobResult:
    cohort, design, kept = model_cache.cohort(str(job.cohort)), job.payload, []
    if isinstance(design, Design):
        fold_fits = [store.jobs.arrays(part, "fold_fit") for part in store.jobs.part_ids(job.id)]
        evaluation, columns = summarise(cohort, design, fold_fits), out_of_fold(cohort, design, fold_fits)
    else:
        model = model_cache.model(str(job.model))
        evaluation, columns = validate(model.predictor, model.method, translate(cohort, model.schema))
        if model.cohort is not cohort:
            summary = store.cohorts.summary(str(job.cohort))
            validation = ExternalValidation(
                id=job.id,
                model=str(job.model),
                cohort=summary.id,
                cohort_name=summary.name,
                evaluation=evaluation,
            )
            kept.append(validation_row(validation))
    return JobResult("done", evaluation, blobs={"predictions": _storable(columns)}, writes=kept)


def _storable(columns: Columns) -> Arrays:
    """Text as UTF-8 bytes, since an array of Python strings would need pickle."""
    return {
        name: np.strings.encode(column.astype(str)) if column.dtype == object else column
        for name, column in columns.items()
    }
