"""The published models that an EHR can call."""

from anyio import to_thread

from app.ehr.bound import Bound, bound_variables
from app.ehr.elements import Element
from app.ehr.queries import queries_for
from app.ehr.set_up import HOOK
from app.phrases import Event
from app.service.bedside import Bedside
from app.service.callers import Caller
from app.service.directory import Target
from app.service.listing import Listing
from models.schema import Schema
from store.pages import every_page
from store.services import StoredService


async def published(bedside: Bedside, caller: Caller) -> list[Target]:
    pages = every_page(lambda paging: bedside.services.page(paging, caller))
    services = await to_thread.run_sync(lambda: [service for page in pages for service in page])
    return [Target(service.model, service.cohort, service) for service in reversed(services)]


async def descriptions(bedside: Bedside, caller: Caller) -> list[Element]:
    described = []
    for target in await published(bedside, caller):
        schema = await bedside.directory.schema(target)
        if target.service and (variables := bound_variables(schema)):
            described.append(_description(target.service, schema, variables))
    return described


def _description(service: StoredService, schema: Schema, variables: list[Bound]) -> Element:
    listing = Listing.model_validate(service.listing)
    return {
        "hook": HOOK,
        "id": service.name,
        "title": listing.title or service.name,
        "description": listing.description or f"Estimates the chance of {Event.of(schema.outcome).phrase}.",
        "prefetch": {query.key: query.template for query in queries_for(variables)},
    }
