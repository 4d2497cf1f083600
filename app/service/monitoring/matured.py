"""Reading the recorded outcomes that are mature: those whose horizon has passed."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from app.service.monitoring.outcomes import outcome_finder
from bedside.data import Outcome, Schema, TimedOutcome
from bedside.evaluation import choose_subgroups
from bedside.monitoring import (
    MIN_FOLLOWED_TO_HORIZON,
    Group,
    ObservedEpisodes,
    Performance,
    maturity_cutoff,
    observed_performance,
    same_outcome,
    subgroup_performance,
)
from models.store import Store

# Subgroups need the patients' values, so they rest on the latest episodes, up to these limits.
_MAX_SUBGROUP_ROWS = 20_000
_MAX_SUBGROUP_CELLS = 2_000_000


class Matured(NamedTuple):
    """Episodes with mature outcomes, and the model that predicted each."""

    episodes: ObservedEpisodes
    models: Sequence[str]

    def of_models(self, models: set[str]) -> ObservedEpisodes:
        return self.episodes.take(np.array([model in models for model in self.models], np.bool_))


def current_cutoff(store: Store, service: str, outcome: Outcome) -> float:
    """The latest time of asking for which the horizon has now passed."""
    followed = (
        store.outcomes.followed(service, outcome.horizon, MIN_FOLLOWED_TO_HORIZON)
        if isinstance(outcome, TimedOutcome)
        else []
    )
    return maturity_cutoff(outcome, time.time(), followed)


def read_matured(store: Store, service: str, outcome: Outcome, cutoff: float, limit: int) -> Matured:
    """The latest episodes that began by `cutoff`. Versions that predicted another outcome are left out."""
    rows = store.outcomes.latest(service, cutoff, limit)
    outcome_of = outcome_finder(store)
    comparable = {
        model
        for model in {row.model for row in rows}
        if (predicted := outcome_of(model)) and same_outcome(predicted, outcome)
    }
    places = {status: place for place, status in enumerate(outcome.statuses)}
    rows = [row for row in rows if row.model in comparable and row.outcome in places]
    episodes = ObservedEpisodes(
        outcome,
        ids=np.array([row.prediction for row in rows], np.object_),
        asked_at=np.array([row.asked_at for row in rows], np.float64),
        versions=np.array([row.version for row in rows], np.int64),
        risks=np.array([row.risk for row in rows], np.float64),
        statuses=np.array([places[row.outcome] for row in rows], np.int64),
        times=np.array([row.time for row in rows], np.float64),
        treated=np.array([row.treated for row in rows], np.bool_),
    )
    return Matured(episodes, [row.model for row in rows])


def read_performance(
    store: Store, service: str, schema: Schema, matured: Matured, models: set[str], smallest_group: int
) -> Performance:
    """The service's figures. Subgroups cover only `models`, whose patients' values are in `schema`."""
    subgroups = _read_subgroups(store, schema, matured.of_models(models), smallest_group)
    return observed_performance(matured.episodes, store.outcomes.count(service), subgroups, smallest_group)


def _read_subgroups(
    store: Store, schema: Schema, episodes: ObservedEpisodes, smallest_group: int
) -> list[Group]:
    if not choose_subgroups(schema, None):
        return []
    limit = min(_MAX_SUBGROUP_ROWS, _MAX_SUBGROUP_CELLS // len(schema.variables))
    latest = episodes.take(slice(-limit, None))
    patients = store.outcomes.patients(latest.ids.tolist())
    stored = {id: values for id, _, _, values in patients if values is not None}
    latest = latest.take(np.array([id in stored for id in latest.ids], np.bool_))
    values = np.array([stored[id] for id in latest.ids]).reshape(len(latest), len(schema.variables))
    return subgroup_performance(latest, values, schema, smallest_group)
