"""The clinician's form: one patient's values, their risk as they are typed, and the stored answer."""

from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import HTMLResponse, JSONResponse

from app.api.routing import Id
from app.auth import Call
from app.phrases import Event
from app.service.access.callers import Role
from app.service.predictions import PredictionRequest
from app.service.resolver import ResolvedModel
from app.web.answer import Answer
from app.web.fields import lay_out, matching, ranked
from app.web.forms import Form
from app.web.rendering import fragment, page
from app.web.routing import Posted, go_to, page_router
from app.web.subject import Subject
from bedside.errors import BadInput
from bedside.messages import quote
from bedside.schema import Schema
from bedside.wording import number_text
from models.texts import NAME_PATTERN

router = page_router(Role.PREDICT)

# A variable may be called `csrf`, or `model`.
_VALUE = "value:"
_CHANGED = "The model has changed since these values were entered. Check each value and its unit, then go on."


@router.get("/services/{name}")
async def show_form(
    call: Call, name: Id, like: Annotated[str | None, Query(pattern=NAME_PATTERN)] = None
) -> Response:
    """`like` is an earlier answer, whose values the form starts with."""
    target = await call.bedside.resolver.resolve(name, call.caller)
    form = Form()
    if like:
        earlier = await call.bedside.predictions.read(like, call.caller)
        for entry in earlier.result["inputs"] if earlier.result else ():
            if (value := entry.get("value")) is not None:
                form.values[_VALUE + entry["variable"]] = (
                    value if isinstance(value, str) else number_text(value)
                )
        if earlier.model != target.model:
            form.faults[""] = _CHANGED
    return await _form_page(call, target, form)


@router.post("/services/{name}")
async def answer_form(call: Call, name: Id, form: Posted) -> Response:
    target = await call.bedside.resolver.resolve(name, call.caller)
    # Without scripts, searching sends the whole form, so that nothing typed is lost.
    if form.text("find") or "search" in form.values:
        return await _form_page(call, target, form)
    try:
        prediction = await call.bedside.predictions.answer(
            _request(form, target, True), target, call.caller, "form"
        )
    except BadInput as error:
        offers_extremes = _keep_faults(form, error, await call.bedside.resolver.schema(target))
        return await _form_page(call, target, form, offers_extremes)
    return go_to(f"/predictions/{prediction.id}")


@router.post("/services/{name}/preview")
async def preview(call: Call, name: Id, form: Posted) -> Response:
    target = await call.bedside.resolver.resolve(name, call.caller)
    schema = await call.bedside.resolver.schema(target)
    answer, offers_extremes = None, False
    try:
        prediction = await call.bedside.predictions.preview(
            _request(form, target, False), target, call.caller
        )
        answer = Answer(prediction, schema)
    except BadInput as error:
        offers_extremes = _keep_faults(form, error, schema)
    html = fragment("preview.html", answer=answer, faults=form.faults)
    return JSONResponse({"html": html, "faults": form.faults, "offers_extremes": offers_extremes})


@router.post("/services/{name}/fields")
async def find_fields(call: Call, name: Id, form: Posted) -> Response:
    """The fields that match a search, for a form too long to send whole."""
    target = await call.bedside.resolver.resolve(name, call.caller)
    variables = await ranked(call.bedside, target, await call.bedside.resolver.schema(target))
    found = matching(variables, form.text("find")[:200])
    return HTMLResponse(fragment("found_fields.html", variables=found, form=Form()))


def _request(form: Form, target: ResolvedModel, ask_next: bool) -> PredictionRequest:
    if form.text("model") != target.model:
        raise BadInput(_CHANGED)
    return PredictionRequest(
        model=target.model,
        patient=_entered(form),
        accept_extremes="accept_extremes" in form.values,
        ask_next=ask_next,
    )


def _entered(form: Form) -> dict[str, str]:
    return {name: text for name, text in form.section(_VALUE).items() if text}


def _keep_faults(form: Form, error: BadInput, schema: Schema) -> bool:
    """Word each fault with its variable's label. True if accepting extremes would lift one."""
    for name, message, _ in error.faults:
        if name is not None and name in schema.columns:
            title = schema.variables[schema.columns[name]].title
            form.faults[_VALUE + name] = message.replace(quote(name), title, 1)
        else:
            form.faults[""] = message
    return any(fault.extreme for fault in error.faults)


async def _form_page(
    call: Call, target: ResolvedModel, form: Form, offers_extremes: bool = False
) -> Response:
    schema = await call.bedside.resolver.schema(target)
    query = form.text("find")[:200]
    layout = lay_out(await ranked(call.bedside, target, schema), _entered(form), query)
    if form.values.get("model", target.model) != target.model:
        form.faults[""] = _CHANGED
    return page(
        call,
        "patient.html",
        form=form,
        subject=Subject(target, schema),
        event=Event.of(schema.outcome),
        layout=layout,
        query=query,
        offers_extremes=offers_extremes or "accept_extremes" in form.values,
    )
