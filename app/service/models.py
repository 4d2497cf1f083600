"""Fitting models, and reading what they learnt."""

from dataclasses import dataclass

from anyio import to_thread

from app.service.access.audit_log import entry
from app.service.access.callers import Caller, Role
from app.service.idempotency import Idempotency
from app.service.records import JobRecords
from app.service.resolver import ResolvedModel
from app.service.ttl_cache import outlast_caches
from bedside.methods.catalogue import DEFAULT_METHOD, AnyMethod
from bedside.model import Model
from bedside.results import Rule
from bedside.schema import Schema
from bedside.value import Value
from models.errors import NotFound
from models.fitted_models import Fit
from models.job import EvaluationJob, FitJob, Job
from models.texts import Name
from models.work import Kind


class FitRequest(Value):
    cohort: Name
    method: AnyMethod = DEFAULT_METHOD


@dataclass(frozen=True)
class Standing:
    """Where a model is published, and the cross-validation that it got then."""

    services: list[str]
    validation: EvaluationJob | None


class Models(JobRecords[FitJob]):
    kind = Kind.MODEL

    async def fit(self, request: FitRequest, caller: Caller, idempotency_key: str | None = None) -> FitJob:
        caller.require(Role.MODEL)

        def start(idempotency: Idempotency) -> FitJob:
            cohort = self._store.cohorts.summary(request.cohort)
            job: FitJob = Job(
                kind=self.kind,
                caller=caller.id,
                cohort=cohort.id,
                payload=Fit(method=request.method),
                **idempotency._asdict(),
            )
            return self._admission.queue_long(job, caller)

        return await self._admission.accept_long(Kind.MODEL, caller, idempotency_key, request, start)

    def id_of(self, name: str) -> str:
        """A published name's model; anything else is taken as an id."""
        service = self._store.services.find(name)
        return service.model if service else name

    def standing(self, model_id: str) -> Standing:
        names = [service.name for service in self._store.services.of_model(model_id)]
        model = self._store.models.find(model_id)
        validation = model and model.validation
        return Standing(names, self._store.jobs.get(Kind.EVALUATION, validation) if validation else None)

    def delete(self, record_id: str, caller: Caller) -> None:
        super().delete(record_id, caller)
        self._model_cache.forget_deleted()
        outlast_caches()

    async def loaded(self, target: ResolvedModel) -> Model:
        """The model itself, for a target that the resolver has given to a caller."""
        return self._model_cache.loaded(target.model) or await to_thread.run_sync(
            self._model_cache.model, target.model
        )

    async def rules(self, name: str, caller: Caller) -> tuple[list[Rule], Schema]:
        """Not for `predict` keys: in a whole set, a withheld rule could be had by subtraction."""
        caller.require(Role.MODEL)
        target = await self._resolver.resolve(name, caller)
        model = await self.loaded(target)
        rules = await to_thread.run_sync(model.rules)
        if rules is None:
            raise NotFound(f"A {model.method.name} model has no fixed set of rules. Fit the rules method.")
        await self._audit_log.commit(entry(caller, "model.rules", target.model))
        return rules, model.schema
