"""Publishing a model under a name, with the prose of its fact sheet."""

from contextlib import suppress

from fastapi import Response

from app.api.routing import Id
from app.auth import Call
from app.service.access.callers import Role
from app.service.publishing.services import PublishRequest
from app.web.forms import Form
from app.web.rendering import page
from app.web.routing import Posted, go_to, page_router
from bedside.errors import BadInput
from models.errors import NotFound
from models.listing import Statements
from models.services import ServiceVersion

router = page_router(Role.MODEL)

_THRESHOLDS = ("silent_below", "warn_above")
_STATEMENT = "fact_sheet."


@router.get("/models/{id}/publish")
def ask_for_listing(call: Call, id: Id, name: str = "") -> Response:
    """With `name`, the form starts with what that service says now."""
    service = _service(call, name)
    return _publish_page(call, id, Form(_values(service) if service else {}), service)


@router.post("/models/{id}/publish")
def publish(call: Call, id: Id, form: Posted) -> Response:
    name = form.text("name")
    service = _service(call, name)
    if service and form.text("replaces") != name:
        # Clinicians may be using that name: show what would be replaced, and ask again.
        form.values = _values(service) | form.filled(*form.values)
    else:
        with form.catching():
            call.bedside.services.publish(name, _request(form, id), call.caller)
            return go_to(f"/services/{name}")
    return _publish_page(call, id, form, service)


@router.post("/services/{name}/withdraw")
def withdraw(call: Call, name: Id) -> Response:
    service = call.bedside.services.read(name, call.caller)
    call.bedside.services.withdraw(name, call.caller)
    return go_to(f"/models/{service.model}")


def _service(call: Call, name: str) -> ServiceVersion | None:
    with suppress(NotFound):
        return call.bedside.services.read(name, call.caller) if name and name.isprintable() else None
    return None


def _values(service: ServiceVersion) -> dict[str, str]:
    listing = service.listing
    shares = {name: getattr(listing, name) for name in _THRESHOLDS}
    return {
        "name": service.name,
        "title": listing.title or "",
        "description": listing.description or "",
        **{name: f"{100 * share:.10g}" for name, share in shares.items() if share is not None},
        **{_STATEMENT + name: text or "" for name, text in listing.fact_sheet},
    }


def _request(form: Form, model: str) -> PublishRequest:
    """Every field is given, so one that was emptied is cleared."""
    silent_below, warn_above = (_share(form, name) for name in _THRESHOLDS)
    if silent_below is not None and warn_above is not None and silent_below > warn_above:
        raise BadInput("The chance for a warning must not be under the one for staying silent.", "warn_above")
    return PublishRequest.model_validate(
        {
            "model": model,
            "title": form.text("title") or None,
            "description": form.text("description") or None,
            "silent_below": silent_below,
            "warn_above": warn_above,
            "fact_sheet": {name: form.text(_STATEMENT + name) or None for name in Statements.model_fields},
        }
    )


def _share(form: Form, name: str) -> float | None:
    if (percentage := form.number(name)) is None:
        return None
    if not 0 <= percentage <= 100:
        raise BadInput("Enter a percentage from 0 to 100.", name)
    return round(percentage / 100, 12)


def _publish_page(call: Call, id: str, form: Form, service: ServiceVersion | None) -> Response:
    job = call.bedside.models.find_done(id, call.caller)
    cohort, _ = call.bedside.cohorts.read(str(job.cohort), call.caller)
    return page(call, "publish.html", form=form, job=job, cohort=cohort, service=service)
