"""Fitting a model, and asking it about one patient."""

from collections.abc import Mapping
from typing import Any

from bedside.answer import answer
from bedside.methods.catalogue import read_method
from bedside.questions import ask_next
from bedside.results import Result
from models.claims import JobResult
from models.job import Job
from models.store import Store
from worker.model_cache import LoadedModel, ModelCache


def fit_model(job: Job, _store: Store, model_cache: ModelCache) -> JobResult:
    method = read_method(job.request["method"])
    cohort = model_cache.cohort(str(job.cohort))
    learnt = method.learn(cohort)
    result = {"rows": len(cohort), "notes": list(method.restore(cohort, learnt).notes)}
    return JobResult("done", result, blobs={"learnt": learnt})


def run_prediction(job: Job, _store: Store, model_cache: ModelCache) -> JobResult:
    return JobResult("done", predict(model_cache.model(str(job.model)), job.request))


def predict(model: LoadedModel, request: Mapping[str, Any]) -> Result:
    """The server calls this too, when its caller is waiting."""
    patient = model.check.check(request["patient"], request["accept_extremes"])
    result = answer(model.predictor, patient)
    if request["ask_next"]:
        result["ask_next"] = ask_next(model.predictor, patient)
    return result
