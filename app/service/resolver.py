"""From an id or a published name to a fitted model that the caller may use."""

from dataclasses import dataclass

from app.service.access.callers import Caller
from app.service.jobs import require_done
from app.service.ttl_cache import Recent
from bedside.patients import PatientCheck
from bedside.schema import Schema
from models.errors import NotFound
from models.job import Kind
from models.services import StoredService
from models.store import Store


@dataclass(frozen=True)
class ResolvedModel:
    model: str
    cohort: str
    service: StoredService | None = None

    @property
    def provenance(self) -> dict[str, object]:
        """Kept with an answer, so that it says which version of a service gave it."""
        return {"service": self.service.name, "version": self.service.version} if self.service else {}


class ModelResolver:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._targets = Recent(self._look_up)
        # With workers elsewhere, the server checks a patient without ever loading the cohort's rows.
        self._checks = Recent(lambda cohort: PatientCheck(store.cohorts.schema(cohort)), seconds=600, most=64)

    async def resolve(self, name: str, caller: Caller) -> ResolvedModel:
        targets = await self._targets.get(name)
        for target in targets:
            if caller.may_use(target.service.name if target.service else None):
                return target
        raise caller.outside_services()

    async def check(self, target: ResolvedModel) -> PatientCheck:
        return await self._checks.get(target.cohort)

    async def schema(self, target: ResolvedModel) -> Schema:
        return (await self.check(target)).schema

    def _look_up(self, name: str) -> list[ResolvedModel]:
        if service := self._store.services.find(name):
            return [ResolvedModel(service.model, service.cohort, service)]
        try:
            job = require_done(self._store.jobs.get(Kind.MODEL, name))
        except NotFound:
            raise NotFound(f"No model has the id or the published name {name}.") from None
        published = [
            ResolvedModel(job.id, service.cohort, service) for service in self._store.services.of_model(name)
        ]
        return [ResolvedModel(job.id, str(job.cohort)), *published]
