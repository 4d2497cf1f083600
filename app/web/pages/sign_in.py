"""Signing in, with a key, a link or the hospital's provider, and signing out."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response

from app.ehr.connections import Connections
from app.http.auth import Call
from app.service.access.callers import Caller, Role
from app.service.access.keys import new_secret
from app.service.errors import Unauthenticated
from app.sign_in.attempts import Attempt, SignInRefused
from app.web.attempts import (
    anonymous_call,
    audit_failure,
    clear_attempt,
    consume_attempt,
    load_attempt,
    save_attempt,
)
from app.web.forms import Form
from app.web.rendering import page
from app.web.routing import Posted, go_to, page_router
from app.web.session import (
    SESSION,
    SIGN_OUT,
    TOKEN_FIELD,
    VISIT,
    by_session,
    foreign_form,
    has_token,
    is_from_here,
    local_path,
    open_launch_ids,
    set_cookie,
    token_for,
    workstation_of,
)


async def _identify_for_sign_out(call: Call) -> Caller:
    """The session's holder. If the session has ended already, the browser's launches must still end."""
    try:
        return await by_session(call)
    except Unauthenticated:
        # Not by workstation, or a stranger could end the launches of all who share an address.
        if is_from_here(call) and (launch_ids := open_launch_ids(call)):
            await to_thread.run_sync(call.bedside.access.close_launches, launch_ids)
        raise


public = APIRouter()
signing_out = page_router(Role.PREDICT, keeps_stale_forms=True, identify=_identify_for_sign_out)

_PROVIDER = "/oidc"
# Set by signing out. On a shared computer, the provider would let the next person in as the last.
_LEFT = "bedside_signed_out"


@public.get("/sign-in")
async def ask_for_key(request: Request, next: str = "/") -> Response:
    call = anonymous_call(request)
    reason = ""
    if SESSION in call.cookies:
        try:
            await call.bedside.access.by_session(call.cookies[SESSION])
        except Unauthenticated as error:
            reason = str(error)
    return _sign_in_page(call, next, reason=reason)


@public.post("/sign-in")
async def sign_in_with_key(request: Request) -> Response:
    call = anonymous_call(request)
    async with call.form(max_files=0) as data:
        form = Form.posted(data)
    if not has_token(call, form.text(TOKEN_FIELD)):
        return await _refuse(call, form.text("next"), foreign_form(), 403)
    try:
        session = await to_thread.run_sync(call.bedside.access.sign_in_with_key, form.text("key"))
    except Unauthenticated as error:
        return await _refuse(call, form.text("next"), error, field="key")
    return _enter(call, session, form.text("next"))


@public.api_route("/sign-in/{token}", methods=["GET", "HEAD"])
async def sign_in_with_link(request: Request, token: str, next: str = "/") -> Response:
    # A mail program's link checker must not use the link up.
    if request.method == "HEAD":
        return Response(media_type="text/html")
    call = anonymous_call(request)
    try:
        return _enter(call, await to_thread.run_sync(call.bedside.access.sign_in_with_link, token), next)
    except Unauthenticated as error:
        return await _refuse(call, next, error)


@public.get(f"{_PROVIDER}/login")
async def go_to_provider(request: Request, next: str = "/") -> Response:
    call = anonymous_call(request)
    attempt = Attempt(target=local_path(next))
    try:
        response = go_to(
            await Connections.of(call).single_sign_on().begin(attempt, _callback(call), _LEFT in call.cookies)
        )
    except SignInRefused as refusal:
        return await _refuse(call, next, refusal, refusal.status)
    save_attempt(call, response, attempt, _PROVIDER)
    return response


@public.get(f"{_PROVIDER}/callback")
async def return_from_provider(request: Request) -> Response:
    call = anonymous_call(request)
    next = "/"
    try:
        attempt = load_attempt(call)
        next = attempt.target
        who, caller = (
            await Connections.of(call).single_sign_on().finish(attempt, _callback(call), call.query_params)
        )
        await consume_attempt(call, attempt)
        response = _enter(
            call, await to_thread.run_sync(call.bedside.access.sign_in_person, who, caller), next
        )
        response.delete_cookie(_LEFT, _PROVIDER)
    except SignInRefused as refusal:
        response = await _refuse(call, next, refusal, refusal.status)
    clear_attempt(call, response, _PROVIDER)
    return response


@signing_out.post(SIGN_OUT)
def sign_out(call: Call, form: Posted) -> Response:
    # Someone who is leaving must not stay signed in because their page was old.
    if form.is_stale and call.headers.get("sec-fetch-site") != "same-origin":
        raise foreign_form()
    call.bedside.access.sign_out(
        call.cookies[SESSION], call.caller, open_launch_ids(call), workstation_of(call)
    )
    response = go_to("/sign-in")
    response.delete_cookie(SESSION)
    set_cookie(call, response, _LEFT, "1", _PROVIDER)
    return response


def _callback(call: Call) -> str:
    return f"{call.public_url}{_PROVIDER}/callback"


async def _refuse(call: Call, next: str, error: Exception, status: int = 401, field: str = "") -> Response:
    await audit_failure(call, error)
    remedy = f" {error.remedy}" if isinstance(error, SignInRefused) else ""
    return _sign_in_page(call, next, status, {field: f"{error}{remedy}"})


def _sign_in_page(
    call: Call, next: str, status: int = 200, faults: dict[str, str] | None = None, reason: str = ""
) -> Response:
    """The key that was typed is never sent back."""
    form = Form({"next": local_path(next)})
    secret = call.cookies.get(VISIT) or new_secret()
    form.faults = faults or {}
    has_provider = bool(Connections.of(call).settings.oidc_issuer)
    response = page(
        call,
        "sign_in.html",
        status,
        form=form,
        token=token_for(secret),
        reason=reason,
        has_provider=has_provider,
    )
    set_cookie(call, response, VISIT, secret)
    return response


def _enter(call: Call, session: str, next: str) -> Response:
    response = go_to(local_path(next))
    if VISIT not in call.cookies:
        set_cookie(call, response, VISIT, new_secret())
    set_cookie(call, response, SESSION, session)
    return response
