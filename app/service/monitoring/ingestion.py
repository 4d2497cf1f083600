"""Ingesting a service's new predictions and events: its episodes, its counts of use, and its inputs."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from functools import cache, partial
from itertools import groupby

import numpy as np
from cachetools import LRUCache

from app.service.monitoring.outcomes import episodes_of, outcome_finder
from bedside.data import DAY, Schema
from bedside.monitoring import InputMonitor
from models.monitors import MonitorLease, Unseen
from models.outcomes import Asked
from models.service_events import ServiceEvent
from models.services import ServiceVersion
from models.store import Store

# In one step. Each ends in a commit, which other writers wait for on SQLite.
_MAX_PREDICTIONS = 4000
_MAX_CELLS = 2_000_000
_MAX_EVENTS = 1000
# A batch's refusals count as at most this many calls.
_MAX_ROWS = 20_000
_EHR_SOURCES = ("cds-hooks", "fhir", "smart")


class RepeatedPatients:
    """The latest patients that one service was asked about, as hashes that stay in this process."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._from_ehr: LRUCache[int, bool] = LRUCache(5000)

    def is_repeat(self, each: Unseen) -> bool:
        """Whether the values are the last patient's, or any that an EHR has sent with no reference."""
        if each.values is None or each.batch:
            return False
        key = hash(each.values.tobytes())
        is_repeat = key == self._last
        self._last = key
        if not each.reference and each.source in _EHR_SOURCES:
            is_repeat = key in self._from_ehr
            self._from_ehr[key] = True
        return is_repeat


class Ingestion:
    """One update's work on one service. `models` are those whose inputs are monitored."""

    def __init__(
        self,
        store: Store,
        service: ServiceVersion,
        schema: Schema,
        inputs: InputMonitor,
        models: set[str],
        repeats: RepeatedPatients,
    ) -> None:
        self._store = store
        self._service = service
        self._schema = schema
        self._inputs = inputs
        self._models = models
        self._repeats = repeats
        self._limit = max(1, min(_MAX_PREDICTIONS, _MAX_CELLS // len(schema.variables)))
        self._outcome_of = outcome_finder(store)
        self._version = cache(partial(store.services.version_of_answer, service.name))

    def step(self, lease: MonitorLease) -> bool:
        """Ingest some predictions and events, in one commit. True if more may be waiting."""
        # Events first: every answer that came before one of them is then among the predictions.
        events = self._store.monitors.events(lease.service, _MAX_EVENTS)
        waiting = self._store.monitors.unseen(lease.service, self._limit + 1)
        unseen = waiting[: self._limit]
        beyond = waiting[self._limit :]
        has_more = bool(beyond) or len(events) == _MAX_EVENTS
        if len(events) == _MAX_EVENTS:
            unseen = [each for each in unseen if each.created_at <= events[-1].at]
        if beyond and len(unseen) == self._limit:
            events = [each for each in events if each.at <= unseen[-1].created_at]
        if self._inputs.patients and any(each.kind == "erased" for each in events):
            self._restart_inputs({each.batch for each in waiting})
        # One row of each open batch is left unseen, so that a later step meets the batch when it is whole.
        left = list({each.batch: each for each in unseen if each.batch_is_open}.values())
        left_ids = {each.id for each in left}
        unseen = [each for each in unseen if each.id not in left_ids]
        opens = self._episodes(unseen)
        self._update_inputs(unseen, opens, self._repeats, {each.batch for each in (*left, *beyond)})
        self._update_refusals(unseen, [each for each in events if each.kind == "refused"])
        state = {**lease.state, **self._inputs.to_arrays()}
        self._store.monitors.record_seen(lease, opens, events, self._counts(unseen, events), state)
        return has_more

    def _episodes(self, unseen: Sequence[Unseen]) -> dict[str, bool]:
        """Whether each opens an episode, and the same for any earlier one that a late answer has changed."""
        opens = {each.id: True for each in unseen}
        references = {each.reference for each in unseen if each.reference}
        for asked in self._store.outcomes.asked_by_reference(self._service.name, references).values():
            if len(asked) > 1:
                opens |= self._changed_starts(asked, opens)
        return opens

    def _changed_starts(self, asked: list[Asked], new: dict[str, bool]) -> dict[str, bool]:
        """Whether each of one reference's predictions starts an episode, where that is new or changed."""
        places = set(episodes_of(asked, self._outcome_of))
        return {
            each.id: place in places
            for place, each in enumerate(asked)
            if each.id in new or each.opens_episode not in (None, place in places)
        }

    def _counts(self, unseen: Sequence[Unseen], events: Sequence[ServiceEvent]) -> Counter[tuple[int, str]]:
        counts: Counter[tuple[int, str]] = Counter()
        runs = groupby(unseen, lambda each: (int(each.created_at // DAY), each.version, each.model))
        for (day, number, model), run in runs:
            risks = [each.risk for each in run]
            version = self._version(number, model)
            counts[day, "predictions"] += len(risks)
            if version and (threshold := version.listing.warn_above) is not None:
                counts[day, "alerts"] += sum(risk > threshold for risk in risks)
        for event in events:
            counts[int(event.at // DAY), event.kind] += event.times
        return +counts

    def _restart_inputs(self, unfinished: Set[str | None]) -> None:
        """Count the inputs again from the first stored episodes, for the baseline, and the latest."""
        kept = self._store.monitors.seen(self._service.name, self._inputs.since, self._limit)
        self._inputs.forget_patients()
        self._update_inputs(kept, {each.id: True for each in kept}, RepeatedPatients(), unfinished)

    def _update_inputs(
        self,
        predictions: Sequence[Unseen],
        opens: Mapping[str, bool],
        repeats: RepeatedPatients,
        unfinished: Set[str | None],
    ) -> None:
        """Count the inputs of those that start an episode. An `unfinished` batch waits for its last row."""
        for batch, run in groupby(predictions, lambda each: each.batch):
            if batch and batch in unfinished:
                continue
            starts = [each for each in run if opens[each.id]]
            if batch:
                starts = self._shuffled_sample(batch, starts)
            counted = [
                each for each in starts if self._is_monitored(each) and not self._is_repeat(each, repeats)
            ]
            self._inputs.update(
                patients=np.array([each.values for each in counted]),
                times=np.array([each.created_at for each in counted]),
                typed=np.array([each.source == "form" for each in counted]),
            )

    def _shuffled_sample(self, batch: str, last_starts: Sequence[Unseen]) -> list[Unseen]:
        """A random sample, in random order, of a batch's rows that start an episode.

        In its own order, a file that is sorted by age would look like patients who keep getting older.
        """
        rows = {each.id: each for each in (*self._store.monitors.sample(batch, self._limit), *last_starts)}
        return sorted(rows.values(), key=lambda each: each.random_key)[: self._limit]

    def _is_monitored(self, each: Unseen) -> bool:
        return each.model in self._models and each.values is not None

    def _is_repeat(self, each: Unseen, repeats: RepeatedPatients) -> bool:
        return repeats.is_repeat(each) and bool(self._inputs.has_distinct_patients)

    def _update_refusals(self, unseen: Sequence[Unseen], refusals: Sequence[ServiceEvent]) -> None:
        """Count the calls and their refusals, but not a form's: a person sees and corrects those."""
        calls = [(each.created_at, 0, 1) for each in unseen if each.source not in ("form", "batch")]
        for event in refusals:
            if event.source != "form":
                calls.append((event.at, event.times, event.among or event.times))
                columns = self._schema.columns
                causes = {columns[name]: count for name, count in event.variables.items() if name in columns}
                self._inputs.update_refusal_causes(event.times, causes if event.times else {})
        if calls:
            times, refused, rows = np.array(sorted(calls)).T
            sizes = np.minimum(rows, _MAX_ROWS).astype(np.int64)
            # A batch's refusals are spread evenly among its rows.
            shares = np.repeat(refused / np.maximum(rows, 1), sizes)
            flags = np.diff(np.floor(shares.cumsum() + 1e-6), prepend=0) > 0
            self._inputs.update_refusals(flags, np.repeat(times, sizes))
