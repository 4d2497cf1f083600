"""Publishing models under stable names."""

import re
from typing import Any

from pydantic import ValidationError

from app.service.access.audit_log import AuditLog
from app.service.access.callers import Caller, Role
from app.service.evaluations import Evaluations
from app.service.jobs import Jobs
from app.service.models import Models
from app.service.names import NAME_PATTERN, Name
from app.service.publishing.listing import Listing
from app.service.ttl_cache import settle
from bedside.errors import BadInput
from models.errors import NotFound
from models.ids import ID_PATTERN
from models.job import Kind
from models.pages import Page, Paging
from models.services import StoredService
from models.store import Store


class PublishRequest(Listing):
    """A field that is left out keeps the value that the service has."""

    model: Name


class Services:
    def __init__(
        self, store: Store, jobs: Jobs, models: Models, evaluations: Evaluations, audit_log: AuditLog
    ) -> None:
        self._store, self._jobs, self._models = store, jobs, models
        self._evaluations, self._audit_log = evaluations, audit_log

    def publish(self, name: str, request: PublishRequest, caller: Caller) -> StoredService:
        caller.require(Role.MODEL)
        if not re.fullmatch(NAME_PATTERN, name) or re.fullmatch(ID_PATTERN, name):
            message = (
                "A name has up to 64 letters, digits, dots, dashes or underscores, and is not like an id."
            )
            raise BadInput(message, "name")
        model = self._jobs.find_done(Kind.MODEL, self._models.id_of(request.model), caller)
        earlier = self._store.services.find(name)
        listing = _merge(earlier.listing if earlier else {}, request)
        # First, so that no crash can leave a model published with no validation to come.
        self._evaluations.validate_once(model, caller)
        self._store.services.put(name, model.id, listing)
        self._audit_log.record(caller, "service.publish", name, model=model.id)
        settle()
        return self.read(name, caller)

    def read(self, name: str, caller: Caller) -> StoredService:
        if not caller.may_use(name):
            raise caller.outside_services()
        if service := self._store.services.find(name):
            return service
        raise NotFound(f"There is no service {name}.")

    def page(self, paging: Paging, caller: Caller) -> Page[StoredService]:
        return self._store.services.page(paging, caller.services)

    def withdraw(self, name: str, caller: Caller) -> None:
        caller.require(Role.MODEL)
        service = self.read(name, caller)
        self._store.services.delete(name)
        self._audit_log.record(caller, "service.withdraw", name, model=service.model)
        settle()


def _merge(earlier: dict[str, Any], request: PublishRequest) -> dict[str, Any]:
    changes = request.model_dump(exclude_unset=True, exclude={"model"})
    statements = earlier.get("fact_sheet", {}) | changes.get("fact_sheet", {})
    try:
        merged = Listing.model_validate(earlier | changes | {"fact_sheet": statements})
    except ValidationError:
        raise BadInput("silent_below would be above warn_above. Give both.", "silent_below") from None
    return merged.model_dump(exclude_defaults=True)
