"""/v1/batches"""

from typing import Annotated

from fastapi import Form, Response, UploadFile

from app.api.downloads import DOWNLOADS, Format, download
from app.api.headers import IdempotencyKey, Prefer
from app.api.jobs import accepted, add_job_routes, starts_job
from app.api.records import BatchRecord
from app.api.routing import Id, keyed_router
from app.auth import Call
from app.service.access.callers import Role
from app.service.uploads import saved
from models.texts import Name
from models.work import Kind

router = keyed_router("/v1/batches", "Batches", Role.PREDICT)


@router.post("", **starts_job(BatchRecord))
async def score_file(
    call: Call,
    model: Annotated[Name, Form()],
    file: UploadFile,
    accept_extremes: Annotated[bool, Form()] = False,
    prefer: Prefer = None,
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Score a file of patients. A bad row fails alone."""
    async with saved(file.file) as path:
        job = await call.bedside.batches.start(model, path, accept_extremes, call.caller, idempotency_key)
    return await accepted(call, job, prefer)


add_job_routes(router, Kind.BATCH, BatchRecord)


@router.get("/{id}/rows", **DOWNLOADS)
def read_scored_rows(call: Call, id: Id, format: Format | None = None) -> Response:
    """The rows in the file's order: its own id columns, `p_<class>` for each class, and `error`."""
    return download(call, call.bedside.batches.rows(id, call.caller), "scores", format)
