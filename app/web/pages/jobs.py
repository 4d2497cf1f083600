"""What the pages of all kinds of job share."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Response

from app.http.auth import Call, Id
from app.service.runtime.records import Record, Records
from app.web.routing import go_to
from models.jobs import Kind

# A job that ends this soon needs no progress bar, and the page's script polls at this pace.
WAIT_SECONDS = 0.7


async def read_job(call: Call, records: Records[Record], record_id: str) -> Record:
    return await records.read(record_id, call.caller, WAIT_SECONDS)


def add_job_actions(router: APIRouter, kind: Kind, after_deleting: Callable[[Any], str]) -> None:
    collection = "/batches" if kind == Kind.BATCH else f"/{kind}s"

    @router.post(collection + "/{id}/cancel", name=f"cancel_{kind}_page")
    def cancel(call: Call, id: Id) -> Response:
        call.bedside.records[kind].cancel(id, call.caller)
        return go_to(f"{collection}/{id}")

    @router.post(collection + "/{id}/delete", name=f"delete_{kind}_page")
    def delete(call: Call, id: Id) -> Response:
        job = call.bedside.records[kind].find(id, call.caller)
        call.bedside.records[kind].delete(id, call.caller)
        return go_to(after_deleting(job))
