"""What the pages of all kinds of job share."""

from collections.abc import Callable

from fastapi import APIRouter, Response

from app.api.routing import Id
from app.auth import Call
from app.web.routing import go_to
from models.job import Job, Kind

# A job that ends this soon needs no progress bar, and the page's script polls at this pace.
_WAIT_SECONDS = 0.7


async def read_job(call: Call, kind: Kind, job_id: str) -> Job:
    return await call.bedside.jobs.read(kind, job_id, call.caller, _WAIT_SECONDS)


def add_job_actions(router: APIRouter, kind: Kind, after_deleting: Callable[[Job], str]) -> None:
    collection = "/batches" if kind == Kind.BATCH else f"/{kind}s"

    @router.post(collection + "/{id}/cancel", name=f"cancel_{kind}_page")
    def cancel(call: Call, id: Id) -> Response:
        call.bedside.jobs.cancel(kind, id, call.caller)
        return go_to(f"{collection}/{id}")

    @router.post(collection + "/{id}/delete", name=f"delete_{kind}_page")
    def delete(call: Call, id: Id) -> Response:
        job = call.bedside.jobs.find(kind, id, call.caller)
        call.bedside.jobs.delete(kind, id, call.caller)
        return go_to(after_deleting(job))
