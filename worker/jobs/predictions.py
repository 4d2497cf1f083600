"""Asking a model about one patient."""

from models.claims import JobResult
from models.encoding import encoded_once
from models.jobs import Part
from models.predictions import Answer, Prediction
from models.store import Store
from worker.model_cache import ModelCache


def run_prediction(job: Part, store: Store, model_cache: ModelCache) -> JobResult:
    return JobResult("done", predict(store.predictions.get(job.id), model_cache))


def predict(prediction: Prediction, model_cache: ModelCache) -> Answer:
    """The checked values, the result and the risk. The server calls this too, for a waiting caller."""
    model = model_cache.model(prediction.model)
    question = prediction.question
    values = prediction.values
    if values is None:
        values = model.check.check(question.patient, question.accept_extremes)
    result = model.answer(values, question.ask_next, question.patient)
    if warnings := model_cache.warnings(prediction.model):
        result["warnings"] = [*result.get("warnings", ()), *warnings]
    return Answer(values, encoded_once(result), result["probabilities"][model.schema.outcome.event])
