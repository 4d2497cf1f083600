"""Fitting models, and reading what they learnt."""

from dataclasses import dataclass

from anyio import to_thread

from app.service.callers import Caller, Role
from app.service.directory import Directory, Target
from app.service.intake import Intake
from app.service.names import Name
from app.service.replays import Replay, validation_key
from app.service.trail import Trail, entry
from models.catalogue import DEFAULT_METHOD, AnyMethod
from models.results import Rule
from models.schema import Schema
from models.value import Value
from store.errors import NotFound
from store.job import Job, Kind
from store.store import Store
from worker.library import Library, LoadedModel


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
        self, store: Store, library: Library, directory: Directory, intake: Intake, trail: Trail
    ) -> None:
        self._store, self._library, self._directory = store, library, directory
        self._intake, self._trail = intake, trail

    async def fit(self, request: FitRequest, caller: Caller, idempotency_key: str | None = None) -> Job:
        caller.require(Role.MODEL)

        def start(replay: Replay) -> Job:
            cohort = self._store.cohorts.summary(request.cohort)
            # Every option is kept, so that the model restores the same if a default changes.
            asked = {"method": request.method.model_dump(mode="json")}
            job = Job(kind=Kind.MODEL, caller=caller.id, cohort=cohort.id, request=asked, **replay._asdict())
            return self._intake.queue_long(job, caller)

        return await self._intake.accept_long(Kind.MODEL, caller, idempotency_key, request, start)

    def id_of(self, name: str) -> str:
        """A published name's model; anything else is taken as an id."""
        service = self._store.services.find(name)
        return service.model if service else name

    def standing(self, model_id: str) -> Standing:
        names = [service.name for service in self._store.services.of_model(model_id)]
        return Standing(names, self._store.jobs.replayed(validation_key(model_id)))

    async def loaded(self, target: Target) -> LoadedModel:
        """The model itself, for a target that the directory has given to a caller."""
        return self._library.loaded(target.model) or await to_thread.run_sync(
            self._library.model, target.model
        )

    async def rules(self, name: str, caller: Caller) -> tuple[list[Rule], Schema]:
        """Not for `predict` keys: in a whole set, a withheld rule could be had by subtraction."""
        caller.require(Role.MODEL)
        target = await self._directory.resolve(name, caller)
        model = await self.loaded(target)
        rules = await to_thread.run_sync(model.predictor.rule_set)
        if rules is None:
            raise NotFound(f"A {model.method.name} model has no fixed set of rules. Fit the rules method.")
        await self._trail.commit(entry(caller, "model.rules", target.model))
        return rules, model.predictor.cohort.schema
