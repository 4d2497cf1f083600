"""Recording what happened to predicted patients."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Annotated, NamedTuple, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator
from typing_extensions import TypedDict

from app.service.access.audit_log import entry
from app.service.access.callers import Caller, Role
from app.service.publishing.services import latest_version
from app.service.runtime.context import UseCases
from app.service.runtime.uploads import read_safely
from bedside.data import Outcome, Value, horizon_seconds
from bedside.errors import BadInput, Fault
from bedside.monitoring import (
    MAX_OUTCOME_FAULTS,
    OutcomeCheck,
    ReportedOutcome,
    episode_at,
    episode_starts,
    read_iso_time,
    read_outcomes,
)
from bedside.tables import ReadingOptions
from models.fields import Line, Reference
from models.outcomes import Asked, RecordedOutcome
from models.predictions import Prediction
from models.store import Store


def _as_text(value: object) -> object:
    """People write a class as JSON's own number or truth value."""
    return str(value).lower() if isinstance(value, (int, float)) else value


class OutcomeRequest(Value):
    reference: Reference | None = None
    """The reference that was sent with the prediction."""
    prediction: Reference | None = None
    """In place of `reference`: the prediction's id."""
    outcome: Annotated[Line, BeforeValidator(_as_text)]
    """One of the model's classes, or for a timed outcome the status when last seen."""
    at: str | None = None
    """When it happened or was last checked, in ISO 8601."""
    time: float | None = Field(default=None, ge=0)
    """For a timed outcome: the follow-up since the prediction, in the model's time unit."""
    treated: bool | None = None
    """The patient was given a treatment that lowers the risk."""

    @field_validator("at")
    @classmethod
    def _is_iso_time(cls, at: str | None) -> str | None:
        if at is not None:
            read_iso_time(at)
        return at

    @model_validator(mode="after")
    def _names_a_patient(self) -> Self:
        if not (self.reference or self.prediction):
            raise ValueError("give a reference or a prediction")
        return self

    def reported(self, place: str = "") -> ReportedOutcome:
        at = None if self.at is None else read_iso_time(self.at)
        return ReportedOutcome(
            place, self.reference, self.prediction, self.outcome, at, self.time, bool(self.treated)
        )


class Recorded(TypedDict):
    recorded: int
    unmatched: list[str]
    """The references and ids that fit none of this caller's predictions, in the order given."""
    blank: int
    """Rows that were passed over, since their outcome is not known yet."""


class Episode(NamedTuple):
    """An episode's first prediction, and whether the caller may record its outcome."""

    first: Asked
    is_own: bool


class Case(NamedTuple):
    """A prediction, the one that opened its episode, what that predicted, and what has been recorded."""

    prediction: str
    opener: str
    outcome: Outcome
    recorded: RecordedOutcome | None


def outcome_finder(store: Store) -> Callable[[str], Outcome | None]:
    """Looks up a model's outcome, once for each. None for a model that storage format 1 deleted."""

    @cache
    def outcome_of(model: str) -> Outcome | None:
        schema = store.models.answer_schema(model)
        return schema.outcome if schema else None

    return outcome_of


def episodes_of(asked: Sequence[Asked], outcome_of: Callable[[str], Outcome | None]) -> list[int]:
    """The places of those of one reference's predictions that start an episode."""
    if len(asked) == 1:
        return [0]
    horizons = [horizon_seconds(outcome) if (outcome := outcome_of(each.model)) else None for each in asked]
    return episode_starts([each.created_at for each in asked], horizons)


class Outcomes(UseCases):
    def record(self, service: str, reported: Sequence[ReportedOutcome], caller: Caller) -> Recorded:
        """Nothing is recorded if any is at fault. Of two for one episode, the later is kept."""
        outcome_of = outcome_finder(self._store)
        check_of = cache(lambda model: (outcome := outcome_of(model)) and OutcomeCheck(outcome))
        current = check_of(latest_version(self._store, service, caller).model)
        known = [each for each in reported if not (current and current.is_unknown(each.outcome))]
        recorded: dict[str, RecordedOutcome] = {}
        unmatched = []
        faults = []
        now = time.time()
        for each, episode in zip(known, self._episodes(service, known, caller), strict=True):
            check = episode and episode.is_own and check_of(episode.first.model)
            status = check.status(each) if check else None
            if not (episode and check and isinstance(status, str)):
                # It is no fault that an earlier version predicted something else.
                if current and isinstance(status := current.status(each), Fault):
                    faults.append(status)
                unmatched.append(str(each.prediction or each.reference))
            elif isinstance(follow_up := check.follow_up(each, episode.first.created_at), Fault):
                faults.append(follow_up)
            else:
                first = episode.first
                recorded[first.id] = RecordedOutcome(
                    first.id,
                    service,
                    first.created_at,
                    status,
                    each.at,
                    follow_up,
                    each.treated,
                    recorded_at=now,
                    caller=caller.id,
                )
            if len(faults) == MAX_OUTCOME_FAULTS:
                break
        if faults:
            raise BadInput.of(faults)
        audited = entry(caller, "outcomes.record", service, recorded=len(recorded), unmatched=len(unmatched))
        self._store.outcomes.record(service, list(recorded.values()), audited)
        return {
            "recorded": len(known) - len(unmatched),
            "unmatched": unmatched,
            "blank": len(reported) - len(known),
        }

    async def record_file(
        self, service: str, file: Path, options: ReadingOptions, caller: Caller
    ) -> Recorded:
        def read_and_record() -> Recorded:
            latest_version(self._store, service, caller)
            return self.record(service, read_safely(read_outcomes, file, options), caller)

        return await self._admission.read_file(read_and_record)

    def of(self, prediction: Prediction, caller: Caller) -> Case | None:
        """For a prediction that the caller has read. None unless the caller may record its outcome."""
        if not prediction.service or prediction.risk is None or not caller.may_use(prediction.service):
            return None
        (episode,) = self._episodes(
            prediction.service, [ReportedOutcome("", None, prediction.id, "")], caller
        )
        if not (episode and episode.is_own and (outcome := outcome_finder(self._store)(episode.first.model))):
            return None
        first = episode.first.id
        return Case(prediction.id, first, outcome, self._store.outcomes.of([first]).get(first))

    def _episodes(
        self, service: str, reported: Sequence[ReportedOutcome], caller: Caller
    ) -> Iterator[Episode | None]:
        store = self._store.outcomes
        outcome_of = outcome_finder(self._store)
        ids = {each.prediction for each in reported if each.prediction}
        by_id = {asked.id: asked for asked in store.asked_by_id(service, ids)}
        references = {each.reference for each in reported if each.reference and not each.prediction}
        references |= {asked.reference for asked in by_id.values() if asked.reference}
        by_reference = store.asked_by_reference(service, references)
        records_any = caller.has(Role.MODEL)
        for each in reported:
            named = by_id.get(each.prediction) if each.prediction else None
            reference = (named and named.reference) if each.prediction else each.reference
            asked = by_reference.get(reference, []) if reference else [named] if named else []
            places = episodes_of(asked, outcome_of)
            if named and named in asked:
                # An id picks its own episode, whatever the date.
                places = [max(place for place in places if place <= asked.index(named))]
            place = episode_at([asked[place].created_at for place in places], each.at)
            if place is None:
                yield None
                continue
            first = asked[places[place]]
            yield Episode(first, records_any or first.caller == caller.id)
