"""The published models that an EHR can call."""

from anyio import to_thread

from app.ehr.reading.elements import Element
from app.ehr.reading.queries import queries_for
from app.ehr.set_up import HOOK
from app.phrases import Event
from app.service.access.callers import Caller
from app.service.bedside import Bedside
from app.service.runtime.resolver import ResolvedModel
from bedside.data import BoundVariable, Schema, bound_variables
from models.db.pages import every_page
from models.services import ServiceVersion


async def published(bedside: Bedside, caller: Caller) -> list[ResolvedModel]:
    pages = every_page(lambda paging: bedside.services.page(paging, caller))
    services = await to_thread.run_sync(lambda: [service for page in pages for service in page])
    return [ResolvedModel(service.model, service.cohort, service) for service in reversed(services)]


async def descriptions(bedside: Bedside, caller: Caller) -> list[Element]:
    described = []
    for target in await published(bedside, caller):
        schema = await bedside.resolver.schema(target)
        if target.service and (variables := bound_variables(schema)):
            described.append(_description(target.service, schema, variables))
    return described


def _description(service: ServiceVersion, schema: Schema, variables: list[BoundVariable]) -> Element:
    listing = service.listing
    return {
        "hook": HOOK,
        "id": service.name,
        "title": listing.title or service.name,
        "description": listing.description or f"Estimates the chance of {Event.of(schema.outcome).phrase}.",
        "prefetch": {query.key: query.template for query in queries_for(variables)},
    }
