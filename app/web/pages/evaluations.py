"""Comparing methods, validating a model on outside data, and reading the results."""

from contextlib import suppress
from typing import Any

from anyio import to_thread
from fastapi import Response
from pydantic import ValidationError

from app.api.downloads import download
from app.api.routing import Id
from app.auth import Call
from app.phrases import Event
from app.service.access.callers import Role
from app.service.evaluations import EvaluationRequest
from app.web.forms import Form
from app.web.methods import choices
from app.web.pages.jobs import add_job_actions, read_job
from app.web.rendering import page
from app.web.routing import Posted, go_to, page_router
from bedside.errors import BadInput
from bedside.evaluation.plan import FIRST_CURVE_SIZE
from bedside.methods.catalogue import DEFAULT_METHOD, parse_method
from models.errors import NotFound
from models.work import Kind

router = page_router(Role.MODEL)

_CHOSEN = "method:"
_MOST_GROUPINGS = 200
_FEWEST_FOR_A_CURVE = 2 * FIRST_CURVE_SIZE


@router.get("/cohorts/{id}/compare")
def ask_for_design(call: Call, id: Id) -> Response:
    usual = {_CHOSEN + name: "on" for name in (DEFAULT_METHOD.name, "logistic")}
    return _compare_page(call, id, Form(usual | {"folds": "5", "repeats": "1"}))


@router.post("/cohorts/{id}/compare")
async def compare(call: Call, id: Id, form: Posted) -> Response:
    with form.catching():
        request = EvaluationRequest.model_validate(_design(form) | {"cohort": id})
        return go_to(f"/evaluations/{(await call.bedside.evaluations.start(request, call.caller)).id}")
    return await to_thread.run_sync(_compare_page, call, id, form)


@router.post("/models/{id}/validate")
async def validate(call: Call, id: Id, form: Posted) -> Response:
    try:
        request = EvaluationRequest(model=id, cohort=form.text("cohort"))
    except ValidationError:
        raise BadInput("Choose the cohort to validate the model on.") from None
    return go_to(f"/evaluations/{(await call.bedside.evaluations.start(request, call.caller)).id}")


@router.get("/evaluations/{id}")
async def show_evaluation(call: Call, id: Id) -> Response:
    bedside, caller = call.bedside, call.caller
    job = await read_job(call, bedside.evaluations, id)
    cohort, _ = await to_thread.run_sync(bedside.cohorts.read, str(job.cohort), caller)
    schema = await to_thread.run_sync(bedside.cohorts.schema, cohort.id, caller)
    if job.model:
        # Outside validation speaks of the model's variables, which its cohort may spell otherwise.
        with suppress(NotFound):
            schema = await bedside.resolver.schema(await bedside.resolver.resolve(job.model, caller))
    return page(
        call, "evaluation.html", job=job, cohort=cohort, schema=schema, event=Event.of(schema.outcome)
    )


@router.get("/evaluations/{id}/predictions")
def download_predictions(call: Call, id: Id) -> Response:
    return download(call, call.bedside.evaluations.predictions(id, call.caller), "predictions", "csv")


add_job_actions(router, Kind.EVALUATION, lambda job: f"/cohorts/{job.cohort}")


def _design(form: Form) -> dict[str, Any]:
    try:
        variants = [parse_method(spec) for spec in _lines(form, "variants")]
    except BadInput as error:
        raise BadInput(str(error), "variants") from None
    if not (methods := [*map(parse_method, form.section(_CHOSEN)), *variants]):
        raise BadInput("Choose at least one method.", "methods")
    return {
        **form.filled("folds", "repeats", "group"),
        "methods": list(dict.fromkeys(methods)),
        "learning_curve": "learning_curve" in form.values,
        "subgroups": _lines(form, "subgroups") or None,
    }


def _lines(form: Form, name: str) -> list[str]:
    return [line.strip() for line in form.text(name).splitlines() if line.strip()]


def _compare_page(call: Call, id: str, form: Form) -> Response:
    cohort, report = call.bedside.cohorts.read(id, call.caller)
    groupings = [variable["name"] for variable in report["variables"] if variable["kind"] != "number"]
    return page(
        call,
        "compare.html",
        form=form,
        cohort=cohort,
        methods=choices(),
        groupings=groupings[:_MOST_GROUPINGS],
        offers_curve=cohort.rows >= _FEWEST_FOR_A_CURVE,
    )
