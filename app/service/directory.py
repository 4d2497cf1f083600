"""From an id or a published name to a fitted model that the caller may use."""

from dataclasses import dataclass

from app.service.callers import Caller
from app.service.jobs import require_done
from app.service.recent import Recent
from models.patients import PatientCheck
from models.schema import Schema
from store.errors import NotFound
from store.job import Kind
from store.services import StoredService
from store.store import Store


@dataclass(frozen=True)
class Target:
    model: str
    cohort: str
    service: StoredService | None = None

    @property
    def provenance(self) -> dict[str, object]:
        """Kept with an answer, so that it says which version of a service gave it."""
        return {"service": self.service.name, "version": self.service.version} if self.service else {}


class Directory:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._targets = Recent(self._look_up)
        # With workers elsewhere, the server checks a patient without ever loading the cohort's rows.
        self._checks = Recent(lambda cohort: PatientCheck(store.cohorts.schema(cohort)), seconds=600, most=64)

    async def resolve(self, name: str, caller: Caller) -> Target:
        targets = await self._targets.get(name)
        for target in targets:
            if caller.may_use(target.service.name if target.service else None):
                return target
        raise caller.outside_services()

    async def check(self, target: Target) -> PatientCheck:
        return await self._checks.get(target.cohort)

    async def schema(self, target: Target) -> Schema:
        return (await self.check(target)).schema

    def _look_up(self, name: str) -> list[Target]:
        if service := self._store.services.find(name):
            return [Target(service.model, service.cohort, service)]
        try:
            job = require_done(self._store.jobs.get(Kind.MODEL, name))
        except NotFound:
            raise NotFound(f"No model has the id or the published name {name}.") from None
        published = [
            Target(job.id, service.cohort, service) for service in self._store.services.of_model(name)
        ]
        return [Target(job.id, str(job.cohort)), *published]
