"""Signing in and out."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from app.auth import Call
from app.service.access.admin_key import new_secret
from app.service.access.callers import Role
from app.service.errors import Forbidden, Unauthenticated
from app.web.forms import Form
from app.web.rendering import page
from app.web.routing import go_to, page_router
from app.web.session import SESSION, TOKEN_FIELD, VISIT, check_token, form_token, local_path, set_cookie

visitors = APIRouter()
members = page_router(Role.PREDICT)

_MOST_BYTES = 16 << 10


def _visit(request: Request) -> Call:
    """A call with no caller yet."""
    call = Call(request.scope, request.receive)
    call.max_bytes = _MOST_BYTES
    return call


@visitors.get("/sign-in")
async def ask_for_key(request: Request, next: str = "/") -> Response:
    return _sign_in_page(_visit(request), next)


@visitors.post("/sign-in")
async def sign_in_with_key(request: Request) -> Response:
    call = _visit(request)
    async with call.form(max_files=0) as data:
        form = Form.posted(data)
    try:
        check_token(call, VISIT, form.text(TOKEN_FIELD))
        session = await to_thread.run_sync(call.bedside.access.sign_in_with_key, form.text("key"))
    except Forbidden as error:
        return _sign_in_page(call, form.text("next"), 403, {"": str(error)})
    except Unauthenticated as error:
        return _sign_in_page(call, form.text("next"), 401, {"key": str(error)})
    return _enter(call, session, form.text("next"))


@visitors.get("/sign-in/{token}")
def sign_in_with_link(request: Request, token: str, next: str = "/") -> Response:
    call = _visit(request)
    try:
        return _enter(call, call.bedside.access.sign_in_with_link(token), next)
    except Unauthenticated as error:
        return _sign_in_page(call, next, 401, {"": str(error)})


@members.post("/sign-out")
def sign_out(call: Call) -> Response:
    call.bedside.access.sign_out(call.cookies[SESSION], call.caller)
    response = go_to("/sign-in")
    response.delete_cookie(SESSION)
    return response


def _sign_in_page(call: Call, next: str, status: int = 200, faults: dict[str, str] | None = None) -> Response:
    """The key that was typed is never sent back."""
    form, secret = Form({"next": local_path(next)}), call.cookies.get(VISIT) or new_secret()
    form.faults = faults or {}
    response = page(call, "sign_in.html", status, form=form, token=form_token(secret))
    set_cookie(call, response, VISIT, secret)
    return response


def _enter(call: Call, session: str, next: str) -> Response:
    response = go_to(local_path(next))
    set_cookie(call, response, SESSION, session)
    return response
