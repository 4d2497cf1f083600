"""The service, or unpublished model, that a page is about."""

from dataclasses import dataclass
from functools import cached_property

from app.auth import Call
from app.service.directory import Target
from app.service.listing import Listing
from models.schema import Schema


@dataclass(frozen=True)
class Subject:
    target: Target
    schema: Schema

    @classmethod
    async def named(cls, call: Call, name: str) -> "Subject":
        return await cls.of(call, await call.bedside.directory.resolve(name, call.caller))

    @classmethod
    async def of(cls, call: Call, target: Target) -> "Subject":
        return cls(target, await call.bedside.directory.schema(target))

    @cached_property
    def listing(self) -> Listing:
        return Listing.model_validate(self.target.service.listing if self.target.service else {})

    @property
    def title(self) -> str:
        service, outcome = self.target.service, self.schema.outcome
        return self.listing.title or outcome.label or (service.name if service else outcome.name)

    @property
    def url(self) -> str:
        return f"/services/{self.target.service.name if self.target.service else self.target.model}"
