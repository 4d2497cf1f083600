"""Scoring a file of patients."""

from functools import partial

from anyio import to_thread
from fastapi import Response

from app.api.downloads import download
from app.api.routing import Id
from app.auth import Call
from app.service.access.callers import Role
from app.service.uploads import saved
from app.web.forms import Form
from app.web.pages.jobs import add_job_actions, read_job
from app.web.rendering import page
from app.web.routing import Posted, go_to, page_router
from app.web.subject import Subject
from models.pages import Paging
from models.work import Kind

router = page_router(Role.PREDICT)
uploads = page_router(Role.PREDICT, uploads=True)


@router.get("/services/{name}/batches")
async def ask_for_patients(call: Call, name: Id) -> Response:
    return await _upload_page(call, name, Form())


@uploads.post("/services/{name}/batches")
async def score_patients(call: Call, name: Id, form: Posted) -> Response:
    with form.catching():
        async with saved(form.file()) as path:
            job = await call.bedside.batches.start(name, path, "accept_extremes" in form.values, call.caller)
        return go_to(f"/batches/{job.id}")
    return await _upload_page(call, name, form)


@router.get("/batches/{id}")
async def show_batch(call: Call, id: Id) -> Response:
    return page(call, "batch.html", job=await read_job(call, call.bedside.batches, id))


@router.get("/batches/{id}/rows")
def download_scores(call: Call, id: Id) -> Response:
    return download(call, call.bedside.batches.rows(id, call.caller), "scores", "csv")


add_job_actions(router, Kind.BATCH, lambda job: "/")


async def _upload_page(call: Call, name: str, form: Form) -> Response:
    subject = await Subject.named(call, name)
    listing = partial(call.bedside.batches.page, Paging(10), call.caller, model=subject.target.model)
    earlier = await to_thread.run_sync(listing)
    return page(call, "batch_upload.html", form=form, subject=subject, batches=earlier.items)
