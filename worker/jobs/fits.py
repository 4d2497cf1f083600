"""Fitting a model."""

from functools import partial

from bedside.model import fit
from models.claims import JobResult
from models.fitted_models import FitResult, FittedModel, add_model
from models.job import FitJob
from models.store import Store
from worker.model_cache import ModelCache


def fit_model(job: FitJob, _store: Store, model_cache: ModelCache) -> JobResult:
    model = fit(model_cache.cohort(str(job.cohort)), job.payload.method)
    record = FittedModel(id=job.id, cohort=str(job.cohort), method=job.payload.method, notes=model.notes)
    result = FitResult(rows=len(model.cohort), notes=model.notes)
    return JobResult("done", result, writes=[partial(add_model, record, model)])
