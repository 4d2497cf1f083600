"""Errors as pages."""

import re
from dataclasses import replace
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse

from app.http.auth import Call
from app.http.problems import Problem, describe
from app.service.errors import Unauthenticated
from app.web.rendering import page
from app.web.session import LAUNCHES, local_path

_NO_PAGE = "There is no page at this address. Check it, or start again from the home page."
_HEADINGS = {
    401: "Open Bedside again",
    403: "You cannot do that here",
    404: "Not found",
    429: "Too many requests",
    500: "Something went wrong",
    503: "Bedside is busy",
}


def refuse(call: Call, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # Forms are read by hand, so FastAPI can have faulted only the address.
        return _problem_page(call, Problem(404, _NO_PAGE))
    if not isinstance(error, Unauthenticated) or call.url.path.startswith(LAUNCHES):
        return _problem_page(call, describe(error))
    # A form cannot be sent again after signing in, so go back to the page that held it.
    wanted = str(call.url) if call.method == "GET" else call.headers.get("referer", "/")
    path = local_path(re.sub(r"^https?://[^/]*", "", wanted))
    return RedirectResponse(f"/sign-in?{urlencode({'next': path}, safe='/')}", 303)


async def no_such_page(request: Request, error: Exception) -> Response:
    problem = describe(error)
    return page_or_details(request, replace(problem, detail=_NO_PAGE) if _is_browser(request) else problem)


def page_or_details(request: Request, problem: Problem) -> Response:
    """For a problem that no route has worded: browsers get a page, and other clients problem details."""
    return _problem_page(request, problem) if _is_browser(request) else problem.response()


def _is_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _problem_page(request: Request, problem: Problem) -> Response:
    heading = _HEADINGS.get(problem.status, "That did not work")
    response = page(request, "problem.html", problem.status, heading=heading, detail=problem.detail)
    response.headers.update(problem.headers)
    return response
