"""The routes that every kind of job has: 202 and poll, list, cancel and delete."""

from collections.abc import Mapping
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Response
from pydantic_core import to_json

from app.api.headers import WAITS, WAITS_AND_REPLAYS, wait_seconds
from app.api.pages import Listed, Paged, listed
from app.api.records import Accepted, record
from app.api.routing import Id
from app.auth import Call
from app.service.names import NAME_PATTERN
from models.job import Job, Kind, Status

_Filter = Annotated[str | None, Query(pattern=NAME_PATTERN)]


def starts_job(shape: Any) -> dict[str, Any]:
    """The options of a route that returns `accepted`."""
    ended = {"model": shape, "description": "The job ended while the caller waited."}
    return {
        "status_code": 202,
        "response_model": Accepted,
        "responses": {200: ended},
        "openapi_extra": WAITS_AND_REPLAYS,
    }


async def accepted(call: Call, job: Job) -> Response:
    location = {"Location": f"{call.scope['path']}/{job.id}"}
    if not job.ended and (wait := wait_seconds(call)):
        job = await call.bedside.jobs.read(job.kind, job.id, call.caller, wait)
    if job.ended:
        return _json(record(job), 200, location)
    return _json({"id": job.id, "status": job.shown_status}, 202, location)


def add_job_routes(router: APIRouter, kind: Kind, shape: Any) -> None:
    async def id_of(call: Call, name: str) -> str:
        return await to_thread.run_sync(call.bedside.models.id_of, name) if kind == Kind.MODEL else name

    waited_in_vain = {"model": shape, "description": "The wait ran out before the job ended."}

    @router.get(
        "/{id}",
        name=f"read_{kind}",
        response_model=shape,
        responses={202: waited_in_vain},
        openapi_extra=WAITS,
    )
    async def read(call: Call, id: Id) -> Response:
        wait = wait_seconds(call)
        job = await call.bedside.jobs.read(kind, await id_of(call, id), call.caller, wait)
        shown = record(job)
        if kind == Kind.MODEL:
            standing = await to_thread.run_sync(call.bedside.models.standing, job.id)
            shown["services"] = standing.services
            if standing.validation:
                shown["validation"] = record(standing.validation)
        return _json(shown, 202 if wait and not job.ended else 200)

    @router.get("", name=f"list_{router.prefix.rpartition('/')[2]}", response_model=Listed[shape])
    async def list_jobs(
        call: Call, paging: Paged, status: Status | None = None, cohort: _Filter = None, model: _Filter = None
    ) -> Response:
        """Without their results, or any patient's values."""
        model_id = model and await to_thread.run_sync(call.bedside.models.id_of, model)
        page = await to_thread.run_sync(
            lambda: call.bedside.jobs.page(
                kind, paging, call.caller, status=status, cohort=cohort, model=model_id
            )
        )
        return _json(listed(call, page, _summary))

    @router.post("/{id}/cancel", name=f"cancel_{kind}", response_model=shape)
    async def cancel(call: Call, id: Id) -> Response:
        """Stop a job that has not ended. Its record stays."""
        job = await to_thread.run_sync(call.bedside.jobs.cancel, kind, await id_of(call, id), call.caller)
        return _json(record(job))

    @router.delete("/{id}", name=f"delete_{kind}", status_code=204)
    async def delete(call: Call, id: Id) -> None:
        """Remove the record, stopping the job if it has not ended."""
        await to_thread.run_sync(call.bedside.jobs.delete, kind, await id_of(call, id), call.caller)


def _summary(job: Job) -> dict[str, Any]:
    return {name: value for name, value in record(job).items() if name != "patient"}


def _json(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(body, inf_nan_mode="null"), status, headers, "application/json")
