"""The published services, and what is said of each."""

import re

from anyio import to_thread
from fastapi import Response

from app.api.routing import Id
from app.auth import Call
from app.ehr.set_up import set_up_sheet
from app.phrases import Event
from app.service.access.callers import Role
from app.web.fields import ranked
from app.web.methods import words_for
from app.web.rendering import page
from app.web.routing import Paged, page_router
from app.web.subject import Subject
from bedside.methods.catalogue import method_spec
from models.errors import NotFound
from models.prediction import Prediction

router = page_router(Role.PREDICT)

_MOST_INPUTS = 60
# TRIPOD+AI asks that these inputs be pointed out.
_PERSONAL = re.compile(
    r"(?<![a-z])(age|sex|gender|male|female|race|ethnic[a-z]*|hispanic)(?![a-z])", re.IGNORECASE
)


@router.get("/")
def list_services(call: Call, paging: Paged) -> Response:
    return page(call, "home.html", services=call.bedside.services.page(paging, call.caller))


@router.get("/services/{name}/facts")
async def show_facts(call: Call, name: Id) -> Response:
    return await fact_sheet(call, await Subject.named(call, name))


@router.get("/services/{name}/set-up")
async def show_set_up(call: Call, name: Id) -> Response:
    subject = await Subject.named(call, name)
    if subject.target.service is None:
        raise NotFound("Only a published service has a set-up sheet.")
    sheet = set_up_sheet(subject.target.service, subject.schema, call.public_url)
    return page(call, "set_up.html", subject=subject, sheet=sheet)


async def fact_sheet(call: Call, subject: Subject, answer: Prediction | None = None) -> Response:
    facts = await to_thread.run_sync(call.bedside.facts.read, subject.target, call.caller)
    variables = await ranked(call.bedside, subject.target, subject.schema)
    return page(
        call,
        "facts.html",
        subject=subject,
        answer=answer,
        facts=facts,
        event=Event.of(subject.schema.outcome),
        method=method_spec(facts.method),
        method_summary=words_for(facts.method.name)[1],
        inputs=variables[:_MOST_INPUTS],
        personal=[each for each in variables if _PERSONAL.search(f"{each.name} {each.title}")][:_MOST_INPUTS],
    )
