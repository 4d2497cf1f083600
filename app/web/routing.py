"""What the pages' routers share: the session, the role and the form's token, all checked in one place."""

from collections.abc import AsyncIterator
from typing import Annotated, TypeAlias

from fastapi import APIRouter, Depends, Query
from fastapi.responses import RedirectResponse

from app.http.auth import MAX_UPLOAD_BYTES, Call, Identify, guarded
from app.service.access.callers import Role
from app.web.forms import Form
from app.web.refusals import refuse
from app.web.session import TOKEN_FIELD, by_session, foreign_form, has_token, is_from_here
from models.db.pages import Paging

# The longest form is a page of the dictionary, or a patient with thousands of values.
_MAX_FIELDS = 110_000
_MAX_UPLOAD_FIELDS = 40


async def _sent(call: Call) -> AsyncIterator[Form]:
    if call.method != "POST":
        yield Form()
        return
    if not is_from_here(call):
        raise foreign_form()
    most_fields = _MAX_UPLOAD_FIELDS if call.max_bytes == MAX_UPLOAD_BYTES else _MAX_FIELDS
    async with call.form(max_files=2, max_fields=most_fields) as data:
        form = Form.posted(data)
        form.is_stale = not has_token(call, form.text(TOKEN_FIELD))
        yield form


async def _require_token(form: Annotated[Form, Depends(_sent)]) -> None:
    if form.is_stale:
        raise foreign_form()


def _paging(after: Annotated[str | None, Query(pattern=r"^[\w.-]{1,64}$")] = None) -> Paging:
    return Paging(25, after)


Posted: TypeAlias = Annotated[Form, Depends(_sent)]
Paged: TypeAlias = Annotated[Paging, Depends(_paging)]


def page_router(
    role: Role, uploads: bool = False, keeps_stale_forms: bool = False, identify: Identify = by_session
) -> APIRouter:
    """No POST gets past it without its token, whether or not the endpoint reads the form.

    With `keeps_stale_forms` one does, marked `is_stale`, so that what was typed can be shown again.
    """
    limit = {"max_bytes": MAX_UPLOAD_BYTES} if uploads else {}
    route_class = guarded(role, identify=identify, refuse=refuse, **limit)
    return APIRouter(
        route_class=route_class, dependencies=[Depends(_sent if keeps_stale_forms else _require_token)]
    )


def go_to(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)
