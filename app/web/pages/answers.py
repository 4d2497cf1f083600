"""Stored answers."""

from anyio import to_thread
from fastapi import Response

from app.api.routing import Id
from app.auth import Call
from app.phrases import CAUTION
from app.service.access.callers import Role
from app.web.answer import Answer
from app.web.pages.jobs import WAIT_SECONDS, add_job_actions
from app.web.pages.services import fact_sheet
from app.web.rendering import page
from app.web.routing import Paged, page_router
from app.web.subject import Subject
from models.errors import NotFound
from models.prediction import Prediction
from models.work import Kind

router = page_router(Role.PREDICT)


@router.get("/predictions")
def list_answers(call: Call, paging: Paged) -> Response:
    predictions = call.bedside.predictions.page(paging, call.caller, results=True)
    one_of_each_model = {each.model: each for each in predictions.items}
    schemas = {model: call.bedside.predictions.schema(each) for model, each in one_of_each_model.items()}
    rows = [(each, each.result and Answer(each, schemas[each.model])) for each in predictions.items]
    return page(call, "answers.html", rows=rows, next=predictions.next)


@router.get("/predictions/{id}")
async def show_answer(call: Call, id: Id) -> Response:
    prediction = await _read(call, id)
    if prediction.result is None:
        return page(call, "unanswered.html", job=prediction)
    schema = await to_thread.run_sync(call.bedside.predictions.schema, prediction)
    current = await to_thread.run_sync(call.bedside.store.services.find, prediction.service or "")
    return page(
        call,
        "answer.html",
        prediction=prediction,
        answer=Answer(prediction, schema),
        subject=await _subject(call, prediction),
        is_replaced=prediction.service and not (current and current.model == prediction.model),
        caution=CAUTION,
    )


@router.get("/predictions/{id}/facts")
async def show_facts_of_answer(call: Call, id: Id) -> Response:
    """The fact sheet of the model that gave the answer, whatever is published under its name now."""
    prediction = await _read(call, id)
    if subject := await _subject(call, prediction):
        return await fact_sheet(call, subject, prediction)
    raise NotFound("The model that gave this answer has been deleted, and its fact sheet with it.")


add_job_actions(router, Kind.PREDICTION, lambda prediction: "/predictions")


async def _read(call: Call, id: str) -> Prediction:
    try:
        return await call.bedside.predictions.read_from_link(id, call.caller, WAIT_SECONDS)
    except NotFound:
        raise NotFound(
            "This answer has been deleted, or was asked for with another key. "
            "Only that key and an admin can open it."
        ) from None


async def _subject(call: Call, prediction: Prediction) -> Subject | None:
    target = await to_thread.run_sync(call.bedside.predictions.origin, prediction)
    return await Subject.of(call, target) if target else None
