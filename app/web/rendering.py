"""Templates, and the headers that every page is sent with."""

import re
from datetime import UTC, datetime
from secrets import token_urlsafe
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from app import VERSION, definition_text, phrases
from app.ehr.connections import Connections
from app.service.access.callers import Role
from app.web import methods
from app.web.assets import asset, assets
from app.web.charts import curves
from app.web.questions import answer_field, answer_value
from app.web.session import form_token, launch_of, root_of
from bedside.data import counted, number_text, percent_text, unasked_findings, unit_text
from bedside.evaluation import METRICS
from bedside.explain import conclusion_text, condition_text, is_differential
from bedside.methods import method_spec

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'"
)


def _anchor(name: str) -> str:
    """An element's id for a field of any name."""
    return "field-" + re.sub(r"[^A-Za-z0-9]", lambda other: f"_{ord(other[0]):x}_", name)


def _moment(seconds: float) -> Markup:
    """A <time> element, in UTC until the page's script puts it in the reader's own zone."""
    when = datetime.fromtimestamp(seconds, UTC)
    return Markup('<time datetime="{}">{}</time>').format(
        when.isoformat(timespec="seconds"), phrases.moment_text(seconds)
    )


def _with_code(text: str) -> Markup:
    """A docstring's `backticks` as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def _sentence(text: str) -> str:
    """The text with an opening capital. Jinja's `capitalize` would also lower the rest."""
    return text[:1].upper() + text[1:]


_templates = Environment(
    loader=PackageLoader("app.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.globals |= {
    "asset": asset,
    "assets": assets,
    "new_form_id": token_urlsafe,
    "VERSION": VERSION,
    "METRICS": METRICS,
    "curves": curves,
}
_templates.tests["differential"] = is_differential
_templates.filters |= {
    "anchor": _anchor,
    "answer_field": answer_field,
    "unasked_findings": unasked_findings,
    "answer_value": answer_value,
    "moment": _moment,
    "with_code": _with_code,
    "counted": counted,
    "percent": percent_text,
    "unit": unit_text,
    "number": number_text,
    "conclusion": conclusion_text,
    "method_spec": method_spec,
    "condition": condition_text,
    "thousands": "{:,}".format,
    "figure": phrases.figure_text,
    "chances": phrases.chances_text,
    "points": phrases.points_text,
    "span": phrases.span_text,
    "p_value": phrases.p_value_text,
    "duration": phrases.duration_text,
    "size": phrases.size_text,
    "row_noun": phrases.row_noun,
    "in_a_hundred": phrases.in_a_hundred,
    "definition": definition_text.definition_of,
    "written_out": definition_text.written_out,
    "eligibility": definition_text.eligibility_text,
    "sentence": _sentence,
    "method_title": methods.title_of,
}


def fragment(template: str, /, **context: Any) -> str:
    return _templates.get_template(template).render(context)


def page(request: Request, template: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    """A page that shows a `form` with faults is a 422."""
    caller = request.scope.get("state", {}).get("caller")
    shared = {
        "user": caller,
        "builds": caller is not None and caller.has(Role.MODEL),
        "token": form_token(request) if caller else None,
        "is_admin": caller is not None and caller.has(Role.ADMIN),
        "launch": launch_of(request),
        "root": root_of(request),
        "path": request.url.path,
        "form": None,
    }
    if status == 200 and "form" in context and context["form"].faults:
        status = 422
    return HTMLResponse(fragment(template, **shared | context), status, _headers(request))


def _headers(request: Request) -> dict[str, str]:
    """A page's security headers.

    Only a launch's pages may be framed: by their own EHR, or until that is known by any listed.
    """
    ancestors: list[str] = []
    if request.url.path.startswith("/smart/"):
        launch = launch_of(request)
        clients = Connections.of(request).settings.smart_clients
        ancestors = [
            host
            for each in clients
            if not launch or each.issuer == launch.issuer
            for host in each.frame_ancestors
        ]
    policy = f"{_POLICY}; frame-ancestors " + (" ".join(ancestors) or "'none'")
    return {"Content-Security-Policy": policy, "Cache-Control": "no-store", "Referrer-Policy": "same-origin"}
