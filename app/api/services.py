"""/v1/services"""

from datetime import datetime
from typing import Annotated

from anyio import to_thread
from fastapi import Body

from app.api.pages import Listed, Paged, listed
from app.api.records import moment
from app.api.routing import EXAMPLE_ID, Id, keyed_router
from app.auth import Call
from app.service.access.callers import Role
from app.service.publishing.services import PublishRequest
from app.service.resolver import ResolvedModel
from bedside.schema import Outcome, Variable
from models.listing import Listing
from models.services import ServiceVersion

reading = keyed_router("/v1/services", "Services", Role.PREDICT)
publishing = keyed_router("/v1/services", "Services", Role.MODEL)


class Service(Listing):
    name: str
    model: str
    version: int
    """Goes up by one each time that the name gets another model, or anything said of it changes."""
    published_at: datetime


class ServiceWithInputs(Service):
    outcome: Outcome
    variables: tuple[Variable, ...]


@publishing.put("/{name}", response_model_exclude_defaults=True)
def publish(
    call: Call, name: str, request: Annotated[PublishRequest, Body(examples=[{"model": EXAMPLE_ID}])]
) -> Service:
    """Give a model a stable name. The first time, it also gets a cross-validation in the background."""
    return _shown(call.bedside.services.publish(name, request, call.caller))


@publishing.delete("/{name}", status_code=204)
def withdraw(call: Call, name: Id) -> None:
    """Take the name away. The model stays."""
    call.bedside.services.withdraw(name, call.caller)


@reading.get("", response_model_exclude_defaults=True)
def list_services(call: Call, paging: Paged) -> Listed[Service]:
    """The services that this key may use."""
    return listed(call, call.bedside.services.page(paging, call.caller), _shown)


@reading.get("/{name}", response_model_exclude_defaults=True)
async def read_service(call: Call, name: Id) -> ServiceWithInputs:
    """A service, with the variables, levels and units that it takes."""
    service = await to_thread.run_sync(call.bedside.services.read, name, call.caller)
    schema = await call.bedside.resolver.schema(ResolvedModel(service.model, service.cohort, service))
    return ServiceWithInputs(**dict(_shown(service)), outcome=schema.outcome, variables=schema.variables)


def _shown(service: ServiceVersion) -> Service:
    published = {"version": service.version, "published_at": moment(service.published_at)}
    return Service.model_validate(
        {"name": service.name, "model": service.model, **published, **dict(service.listing)}
    )
