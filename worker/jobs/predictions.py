"""Fitting a model, and asking it about one patient."""

from collections.abc import Mapping
from typing import Any

from models.answer import answer
from models.catalogue import read_method
from models.questions import ask_next
from models.results import Result
from store.claims import Ending
from store.job import Job
from store.store import Store
from worker.library import Library, LoadedModel


def fit_model(job: Job, _store: Store, library: Library) -> Ending:
    method = read_method(job.request["method"])
    cohort = library.cohort(str(job.cohort))
    learnt = method.learn(cohort)
    result = {"rows": len(cohort), "notes": list(method.restore(cohort, learnt).notes)}
    return Ending("done", result, blobs={"learnt": learnt})


def run_prediction(job: Job, _store: Store, library: Library) -> Ending:
    return Ending("done", predict(library.model(str(job.model)), job.request))


def predict(model: LoadedModel, request: Mapping[str, Any]) -> Result:
    """The server calls this too, when its caller is waiting."""
    patient = model.check.check(request["patient"], request["accept_extremes"])
    result = answer(model.predictor, patient)
    if request["ask_next"]:
        result["ask_next"] = ask_next(model.predictor, patient)
    return result
