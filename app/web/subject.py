"""The service, or unpublished model, that a page is about."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.http.auth import Call
from app.service.runtime.resolver import ResolvedModel
from app.web.session import root_of
from bedside.data import Schema
from bedside.monitoring import Alarm
from models.services import Listing


@dataclass(frozen=True)
class Subject:
    target: ResolvedModel
    schema: Schema
    # What every address starts with, inside an EHR's launch.
    root: str = ""
    alarms: Sequence[Alarm] = ()

    @classmethod
    async def named(cls, call: Call, name: str) -> "Subject":
        return await cls.of(call, await call.bedside.models.resolve(name, call.caller))

    @classmethod
    async def of(cls, call: Call, target: ResolvedModel) -> "Subject":
        schema = await call.bedside.models.schema(target)
        return cls(target, schema, root_of(call), await call.bedside.monitoring.alarms(target))

    @property
    def listing(self) -> Listing:
        return self.target.service.listing if self.target.service else Listing()

    @property
    def title(self) -> str:
        service = self.target.service
        outcome = self.schema.outcome
        return self.listing.title or outcome.label or (service.name if service else outcome.name)

    @property
    def url(self) -> str:
        return f"{self.root}/services/{self.target.service_name or self.target.model}"
