"""Stored answers."""

from anyio import to_thread
from fastapi import Response

from app.api.routing import Id
from app.auth import Call
from app.phrases import CAUTION
from app.service.access.callers import Role
from app.service.origins import origin
from app.web.answer import Answer
from app.web.pages.jobs import add_job_actions, read_job
from app.web.pages.services import fact_sheet
from app.web.rendering import page
from app.web.routing import Paged, page_router
from app.web.subject import Subject
from models.errors import NotFound
from models.job import Job, Kind

router = page_router(Role.PREDICT)


@router.get("/predictions")
async def list_answers(call: Call, paging: Paged) -> Response:
    jobs = await to_thread.run_sync(call.bedside.jobs.page, Kind.PREDICTION, paging, call.caller, True)
    subjects: dict[str | None, Subject | None] = {}
    for job in jobs.items:
        if job.model not in subjects:
            subjects[job.model] = await _subject(call, job)
    rows = ((job, job.result and _answer(job, subjects[job.model])) for job in jobs.items)
    # A page of omic patients would hold up the event loop.
    return await to_thread.run_sync(lambda: page(call, "answers.html", rows=list(rows), next=jobs.next))


@router.get("/predictions/{id}")
async def show_answer(call: Call, id: Id) -> Response:
    job = await _read(call, id)
    if job.result is None:
        return page(call, "unanswered.html", job=job)
    subject = await _subject(call, job)
    return page(call, "answer.html", job=job, answer=_answer(job, subject), subject=subject, caution=CAUTION)


@router.get("/predictions/{id}/facts")
async def show_facts_of_answer(call: Call, id: Id) -> Response:
    """The fact sheet of the model that gave the answer, whatever is published under its name now."""
    job = await _read(call, id)
    if subject := await _subject(call, job):
        return await fact_sheet(call, subject, job)
    raise NotFound("The model that gave this answer has been deleted, and its fact sheet with it.")


add_job_actions(router, Kind.PREDICTION, lambda job: "/predictions")


def _answer(job: Job, subject: Subject | None) -> Answer:
    return Answer(job, subject.schema if subject else None)


async def _read(call: Call, id: str) -> Job:
    try:
        return await read_job(call, Kind.PREDICTION, id)
    except NotFound:
        raise NotFound(
            "This answer has been deleted, or was asked for with another key. "
            "Only that key and an admin can open it."
        ) from None


async def _subject(call: Call, job: Job) -> Subject | None:
    target = await origin(call.bedside.resolver, job, call.caller)
    return await Subject.of(call, target) if target else None
