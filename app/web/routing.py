"""What the pages' routers share: the session, the role and the form's token, all checked in one place."""

from collections.abc import AsyncIterator
from typing import Annotated, TypeAlias

from fastapi import APIRouter, Depends, Query
from fastapi.responses import RedirectResponse

from app.auth import MAX_UPLOAD_BYTES, Call, guarded
from app.service.access.callers import Role
from app.web.forms import Form
from app.web.refusals import refuse
from app.web.session import SESSION, TOKEN_FIELD, by_session, check_token
from models.pages import Paging

# The longest form is a page of the dictionary, or a patient with thousands of values.
_MOST_FIELDS = 110_000
_MOST_UPLOAD_FIELDS = 40


async def _posted(call: Call) -> AsyncIterator[Form]:
    if call.method != "POST":
        yield Form()
        return
    most_fields = _MOST_UPLOAD_FIELDS if call.max_bytes == MAX_UPLOAD_BYTES else _MOST_FIELDS
    async with call.form(max_files=2, max_fields=most_fields) as data:
        form = Form.posted(data)
        check_token(call, SESSION, form.text(TOKEN_FIELD))
        yield form


def _paging(after: Annotated[str | None, Query(pattern=r"^[\w.-]{1,64}$")] = None) -> Paging:
    return Paging(25, after)


Posted: TypeAlias = Annotated[Form, Depends(_posted)]
Paged: TypeAlias = Annotated[Paging, Depends(_paging)]


def page_router(role: Role, uploads: bool = False) -> APIRouter:
    """No POST gets past it without its token, whether or not the endpoint reads the form."""
    limit = {"max_bytes": MAX_UPLOAD_BYTES} if uploads else {}
    route_class = guarded(role, identify=by_session, refuse=refuse, **limit)
    return APIRouter(route_class=route_class, dependencies=[Depends(_posted)])


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)
