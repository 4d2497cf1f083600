"""Publishing models under stable names."""

import re

from pydantic import ValidationError

from app.service.access.audit_log import entry
from app.service.access.callers import Caller, Role
from app.service.context import Context, UseCases
from app.service.evaluations import Evaluations
from app.service.models import Models
from app.service.ttl_cache import outlast_caches
from bedside.errors import BadInput
from models.errors import NotFound
from models.ids import ID_PATTERN
from models.listing import Listing
from models.pages import Page, Paging
from models.services import ServiceVersion
from models.texts import NAME_PATTERN, Name


class PublishRequest(Listing):
    """A field that is left out keeps the value that the service has."""

    model: Name


class Services(UseCases):
    def __init__(self, context: Context, models: Models, evaluations: Evaluations) -> None:
        super().__init__(context)
        self._models, self._evaluations = models, evaluations

    def publish(self, name: str, request: PublishRequest, caller: Caller) -> ServiceVersion:
        caller.require(Role.MODEL)
        if not re.fullmatch(NAME_PATTERN, name) or re.fullmatch(ID_PATTERN, name):
            message = (
                "A name has up to 64 letters, digits, dots, dashes or underscores, and is not like an id."
            )
            raise BadInput(message, "name")
        model = self._store.models.get(self._models.find_done(self._models.id_of(request.model), caller).id)
        earlier = self._store.services.find(name)
        listing = _merge(earlier.listing if earlier else Listing(), request)
        # First, so that no crash can leave a model published with no validation to come.
        self._evaluations.validate_once(model, caller)
        if earlier and (earlier.model, earlier.listing) == (model.id, listing):
            return earlier
        draft = ServiceVersion(
            name=name, model=model.id, cohort=model.cohort, listing=listing, published_by=caller.name
        )
        published = self._store.services.publish(
            draft, entry(caller, "service.publish", name, model=model.id)
        )
        outlast_caches()
        return published

    def read(self, name: str, caller: Caller) -> ServiceVersion:
        if not caller.may_use(name):
            raise caller.outside_services()
        if service := self._store.services.find(name):
            return service
        raise NotFound(f"There is no service {name}.")

    def page(self, paging: Paging, caller: Caller) -> Page[ServiceVersion]:
        return self._store.services.page(paging, caller.services)

    def withdraw(self, name: str, caller: Caller) -> None:
        caller.require(Role.MODEL)
        service = self.read(name, caller)
        self._store.services.withdraw(name, entry(caller, "service.withdraw", name, model=service.model))
        outlast_caches()


def _merge(earlier: Listing, request: PublishRequest) -> Listing:
    changes = request.model_dump(exclude_unset=True, exclude={"model"})
    statements = dict(earlier.fact_sheet) | changes.get("fact_sheet", {})
    try:
        return Listing.model_validate(dict(earlier) | changes | {"fact_sheet": statements})
    except ValidationError:
        raise BadInput("silent_below would be above warn_above. Give both.", "silent_below") from None
