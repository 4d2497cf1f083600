"""Fitting models, and reading what they learnt."""

from dataclasses import dataclass

from anyio import to_thread

from app.service.access.audit_log import AuditLog, entry
from app.service.access.callers import Caller, Role
from app.service.admission import Admission
from app.service.idempotency import Replay, validation_key
from app.service.names import Name
from app.service.resolver import ModelResolver, ResolvedModel
from bedside.methods.catalogue import DEFAULT_METHOD, AnyMethod
from bedside.results import Rule
from bedside.schema import Schema
from bedside.value import Value
from models.errors import NotFound
from models.job import Job, Kind
from models.store import Store
from worker.model_cache import LoadedModel, ModelCache


class FitRequest(Value):
    cohort: Name
    method: AnyMethod = DEFAULT_METHOD


@dataclass(frozen=True)
class Standing:
    """Where a model is published, and the cross-validation that it got then."""

    services: list[str]
    validation: Job | None


class Models:
    def __init__(
        self,
        store: Store,
        model_cache: ModelCache,
        resolver: ModelResolver,
        admission: Admission,
        audit_log: AuditLog,
    ) -> None:
        self._store, self._model_cache, self._resolver = store, model_cache, resolver
        self._admission, self._audit_log = admission, audit_log

    async def fit(self, request: FitRequest, caller: Caller, idempotency_key: str | None = None) -> Job:
        caller.require(Role.MODEL)

        def start(replay: Replay) -> Job:
            cohort = self._store.cohorts.summary(request.cohort)
            # Every option is kept, so that the model restores the same if a default changes.
            asked = {"method": request.method.model_dump(mode="json")}
            job = Job(kind=Kind.MODEL, caller=caller.id, cohort=cohort.id, request=asked, **replay._asdict())
            return self._admission.queue_long(job, caller)

        return await self._admission.accept_long(Kind.MODEL, caller, idempotency_key, request, start)

    def id_of(self, name: str) -> str:
        """A published name's model; anything else is taken as an id."""
        service = self._store.services.find(name)
        return service.model if service else name

    def standing(self, model_id: str) -> Standing:
        names = [service.name for service in self._store.services.of_model(model_id)]
        return Standing(names, self._store.jobs.replayed(validation_key(model_id)))

    async def loaded(self, target: ResolvedModel) -> LoadedModel:
        """The model itself, for a target that the directory has given to a caller."""
        return self._model_cache.loaded(target.model) or await to_thread.run_sync(
            self._model_cache.model, target.model
        )

    async def rules(self, name: str, caller: Caller) -> tuple[list[Rule], Schema]:
        """Not for `predict` keys: in a whole set, a withheld rule could be had by subtraction."""
        caller.require(Role.MODEL)
        target = await self._resolver.resolve(name, caller)
        model = await self.loaded(target)
        rules = await to_thread.run_sync(model.predictor.rule_set)
        if rules is None:
            raise NotFound(f"A {model.method.name} model has no fixed set of rules. Fit the rules method.")
        await self._audit_log.commit(entry(caller, "model.rules", target.model))
        return rules, model.predictor.cohort.schema
