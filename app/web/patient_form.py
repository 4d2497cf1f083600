"""The patient's form: what was typed into it, what is wrong with that, and the page that shows both."""

from typing import Any

from fastapi import Response

from app.http.auth import Call
from app.phrases import Event
from app.service.predicting.predictions import PredictionRequest
from app.service.runtime.resolver import ResolvedModel
from app.web.fields import lay_out, ranked
from app.web.forms import Form
from app.web.rendering import page
from app.web.routing import go_to
from app.web.session import SESSION, launch_of, root_of, token_for
from app.web.subject import Subject
from bedside.data import PatientCheck, number_text, quote
from bedside.errors import BadInput
from models.predictions import Prediction, Source

# A variable may be called `csrf`, or `model`.
VALUE = "value:"
# A box that confirms an unusual value holds that value, so it vouches for no other.
CONFIRMED = "confirmed:"
LONGEST_SEARCH = 200

_CHANGED = "The model has changed since these values were entered. Check each value and its unit, then go on."
_STALE = "This form had expired. Its values are kept: check them, and send it once more."


def form_like(earlier: Prediction, target: ResolvedModel) -> Form:
    """A form that holds the values of an earlier answer."""
    form = Form({"reference": earlier.reference or ""})
    for entry in earlier.result["inputs"] if earlier.result else ():
        if (value := entry.get("typed", entry.get("value"))) is not None:
            form.values[VALUE + entry["variable"]] = value if isinstance(value, str) else number_text(value)
    if earlier.model != target.model:
        form.faults[""] = _CHANGED
    return form


def entered(form: Form) -> dict[str, str]:
    return {name: text for name, text in form.section(VALUE).items() if text}


def check_form(form: Form, target: ResolvedModel, check: PatientCheck) -> list[str]:
    """Put each fault beside its field. Returns the variables whose values need confirming, or have had it."""
    if form.text("model") != target.model:
        form.faults[""] = _CHANGED
        return []
    patient = entered(form)
    unusual = []
    try:
        check.check(patient)
    except BadInput as error:
        for name, message, is_extreme in error.faults:
            if name is None or name not in check.schema.columns:
                form.faults[""] = message
                continue
            if is_extreme:
                unusual.append(name)
            if not (is_extreme and form.text(CONFIRMED + name) == patient.get(name)):
                title = check.schema.variables[check.schema.columns[name]].title
                message = message.replace(quote(name), title, 1)
                form.faults[VALUE + name] = message.replace("accept extreme values", "tick the box")
    return unusual


async def answer_form(
    call: Call, target: ResolvedModel, form: Form, source: Source = "form", **stored: Any
) -> Response:
    """Store the answer and go to it, or show the form again. `stored` goes to `Predictions.answer`."""
    if form.is_stale:
        form.faults[""] = _STALE
        return await form_page(call, target, form, status=403)
    # Without scripts, searching sends the whole form, so that nothing typed is lost.
    if form.text("find") or "search" in form.values:
        return await form_page(call, target, form)
    unusual = check_form(form, target, await call.bedside.models.patient_check(target))
    with form.catching():
        request = PredictionRequest(
            model=target.model,
            patient=entered(form),
            accept_extremes=bool(unusual),
            ask_next=True,
            reference=form.text("reference") or None,
        )
        if not form.faults:
            prediction = await call.bedside.predictions.answer(
                request, target, call.caller, source, idempotency_key=form.idempotency_key, **stored
            )
            return go_to(f"{root_of(call)}/predictions/{prediction.id}")
    return await form_page(call, target, form, unusual)


async def form_page(
    call: Call, target: ResolvedModel, form: Form, unusual: list[str] | None = None, status: int = 200
) -> Response:
    subject = await Subject.of(call, target)
    launch = launch_of(call)
    filled = launch.forms[target.service_name or ""] if launch else None
    remarks = filled.remarks if filled else {}
    query = form.text("find")[:LONGEST_SEARCH]
    layout = lay_out(await ranked(call.bedside, target, subject.schema), {*entered(form), *remarks}, query)
    if form.values.get("model", target.model) != target.model:
        form.faults[""] = _CHANGED
    return page(
        call,
        "patient.html",
        status,
        form=form,
        subject=subject,
        event=Event.of(subject.schema.outcome),
        layout=layout,
        query=query,
        unusual=unusual or [],
        remarks=remarks,
        cautions=filled.cautions if filled else [],
        # By this the page's script tells a new sign-in from the next patient.
        session_mark=token_for(call.cookies.get(SESSION, ""))[:8],
    )
