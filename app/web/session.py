"""The browser's cookies, and the token that proves that a form is one of ours."""

import hmac
import re

from fastapi import Request, Response

from app.auth import Call
from app.service.access.callers import Caller
from app.service.errors import Forbidden, Unauthenticated

SESSION = "bedside_session"
# Before there is a session, the sign-in form's token rests on this cookie.
VISIT = "bedside_visit"
TOKEN_FIELD = "csrf"

# Browsers read a backslash as a slash and drop tabs, so either could turn a path into another host.
_LOCAL_PATH = re.compile(r"/(?!/)[!-\[\]-~]*")


async def by_session(call: Call) -> Caller:
    if SESSION not in call.cookies:
        raise Unauthenticated("Sign in first.")
    return await call.bedside.access.by_session(call.cookies[SESSION])


def set_cookie(call: Call, response: Response, name: str, secret: str) -> None:
    """It ends with the browser. Lax, because a card in an EHR links to an answer from another site."""
    secure = call.url.scheme == "https" or call.public_url.startswith("https:")
    response.set_cookie(name, secret, httponly=True, samesite="lax", secure=secure)


def form_token(secret: str) -> str:
    """Only a page served to the holder of the cookie can know it, and it does not give the cookie away."""
    return hmac.new(secret.encode(), b"form", "sha256").hexdigest()


def check_token(request: Request, cookie: str, token: str) -> None:
    secret = request.cookies.get(cookie)
    # A sibling host can plant a cookie of its own choosing, but it cannot hide where its form came from.
    is_ours = request.headers.get("sec-fetch-site", "same-origin") in ("same-origin", "none")
    if not (secret and is_ours and hmac.compare_digest(form_token(secret).encode(), token.encode())):
        raise Forbidden("This form has expired, or came from another site. Reload its page and try again.")


def local_path(address: str) -> str:
    """Where to go after signing in: never another site."""
    return address if _LOCAL_PATH.fullmatch(address) else "/"
