"""Taking in a service's new predictions and events: episodes, counts of use, and the watch on inputs."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby

import numpy as np
from cachetools import LRUCache

from app.service.monitoring.outcomes import episodes_of, outcome_finder
from bedside.data import DAY, Floats, Schema
from bedside.monitoring import MIN_SORTED, InputMonitor, is_sorted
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
# The rows that stand for a sorted batch.
_SAMPLE = 1000
_EHR_SOURCES = ("cds-hooks", "fhir", "smart")


class Charts:
    """The latest patients that one service was asked about, as hashes that stay in this process."""

    def __init__(self) -> None:
        self._last: int | None = None
        self._opened: LRUCache[int, bool] = LRUCache(5000)

    def is_repeat(self, each: Unseen) -> bool:
        """The same values twice running are one patient. So are any that an EHR repeats with no reference."""
        if each.values is None or each.batch:
            return False
        key = hash(each.values.tobytes())
        is_repeat = key == self._last
        self._last = key
        if not each.reference and each.source in _EHR_SOURCES:
            is_repeat = key in self._opened
            self._opened[key] = True
        return is_repeat


class Ingestion:
    """For one turn at one service. `models` are those whose inputs the watch follows."""

    def __init__(
        self,
        store: Store,
        service: ServiceVersion,
        schema: Schema,
        watch: InputMonitor,
        models: set[str],
        charts: Charts,
    ) -> None:
        self._store = store
        self._service = service
        self._schema = schema
        self._watch = watch
        self._models = models
        self._charts = charts
        self._most = max(1, min(_MAX_PREDICTIONS, _MAX_CELLS // len(schema.variables)))
        self._sample_if_sorted = cache(self._draw_if_sorted)
        self._outcome_of = outcome_finder(store)
        self._version = cache(lambda number: store.services.version(service.name, number))

    def step(self, turn: MonitorLease) -> bool:
        """Take in some. True if more may be waiting."""
        # Events first: every answer that came before one of them is then among the predictions.
        events = self._store.monitors.events(turn.service, _MAX_EVENTS)
        unseen = self._before_open_sorted_batch(self._store.monitors.unseen(turn.service, self._most))
        has_more = len(unseen) == self._most or len(events) == _MAX_EVENTS
        if len(events) == _MAX_EVENTS:
            unseen = [each for each in unseen if each.created_at <= events[-1].at]
        if len(unseen) == self._most:
            events = [each for each in events if each.at <= unseen[-1].created_at]
        if self._watch.patients and any(each.kind == "erased" for each in events):
            self._watch_afresh()
        opens = self._episodes(unseen)
        openers = [each for each in unseen if opens[each.id]]
        self._watch_inputs(openers, self._charts, self._store.monitors.has_seen)
        self._watch_refusals(unseen, [each for each in events if each.kind == "refused"])
        state = {**turn.state, **self._watch.to_arrays()}
        self._store.monitors.record_seen(turn, opens, events, self._counts(unseen, events), state)
        return has_more

    def _episodes(self, unseen: Sequence[Unseen]) -> dict[str, bool]:
        """Whether each opens an episode, and the same for any earlier one that a late answer has changed."""
        opens = {each.id: True for each in unseen}
        references = {each.reference for each in unseen if each.reference}
        for asked in self._store.outcomes.asked_by_reference(self._service.name, references).values():
            if len(asked) > 1:
                opens |= self._flags(asked, opens)
        return opens

    def _flags(self, asked: list[Asked], new: dict[str, bool]) -> dict[str, bool]:
        places = set(episodes_of(asked, self._outcome_of))
        return {
            each.id: place in places
            for place, each in enumerate(asked)
            if each.id in new or each.opens_episode not in (None, place in places)
        }

    def _counts(self, unseen: Sequence[Unseen], events: Sequence[ServiceEvent]) -> Counter[tuple[int, str]]:
        counts: Counter[tuple[int, str]] = Counter()
        for (day, number), run in groupby(unseen, lambda each: (int(each.created_at // DAY), each.version)):
            risks = [each.risk for each in run]
            version = self._version(number)
            counts[day, "predictions"] += len(risks)
            if version and (threshold := version.listing.warn_above) is not None:
                counts[day, "alerts"] += sum(risk > threshold for risk in risks)
        for event in events:
            counts[int(event.at // DAY), event.kind] += event.times
        return +counts

    def _watch_afresh(self) -> None:
        """Of those still stored, the first patients give the service's norm and the latest its alarms."""
        kept = self._store.monitors.seen(self._service.name, self._watch.since, self._most)
        self._watch.forget_patients()
        self._watch_inputs(kept, Charts(), lambda _batch: False)

    def _watch_inputs(
        self, openers: Sequence[Unseen], charts: Charts, has_seen: Callable[[str], bool]
    ) -> None:
        watched = [each for each in openers if self._is_watched(each) and not self._is_repeat(each, charts)]
        for batch, run in groupby(watched, lambda each: each.batch):
            some = list(run)
            patients = np.array([each.values for each in some])
            times, typed = np.array([(each.created_at, each.source == "form") for each in some]).T
            if (
                batch
                and self._may_be_sorted(patients)
                and (sample := self._sample_if_sorted(batch)) is not None
            ):
                # A file that is sorted by age would look like a hospital whose patients keep getting older.
                # So a shuffled sample stands for it, once.
                if not has_seen(batch):
                    self._watch.see(sample, np.full(len(sample), times[0]))
            else:
                self._watch.see(patients, times, typed > 0)

    def _before_open_sorted_batch(self, unseen: list[Unseen]) -> list[Unseen]:
        """Whether a batch is sorted cannot be told until all its rows are stored."""
        for batch, run in groupby(filter(self._is_watched, unseen), lambda each: each.batch):
            if batch and self._store.monitors.is_open(batch):
                some = list(run)
                if self._may_be_sorted(np.array([each.values for each in some])):
                    return [each for each in unseen if each.created_at < some[0].created_at]
        return unseen

    def _may_be_sorted(self, patients: Floats) -> bool:
        """Part of a sorted file may well have one value throughout."""
        columns = patients[:, np.unique(self._watch.columns)].T
        return any(is_sorted(cells) or np.fmin.reduce(cells) == np.fmax.reduce(cells) for cells in columns)

    def _draw_if_sorted(self, batch: str) -> Floats | None:
        sample = np.array(self._store.monitors.sample(batch, min(_SAMPLE, self._most)))
        if len(sample) < MIN_SORTED or not any(map(is_sorted, sample[:, np.unique(self._watch.columns)].T)):
            return None
        return np.random.default_rng(0).permutation(sample)

    def _is_watched(self, each: Unseen) -> bool:
        return each.model in self._models and each.values is not None

    def _is_repeat(self, each: Unseen, charts: Charts) -> bool:
        return charts.is_repeat(each) and bool(self._watch.tells_patients_apart)

    def _watch_refusals(self, unseen: Sequence[Unseen], refusals: Sequence[ServiceEvent]) -> None:
        """A form's refusals are left out: a person sees each one, and corrects it."""
        calls = [(each.created_at, 0, 1) for each in unseen if each.source not in ("form", "batch")]
        for event in refusals:
            if event.source != "form":
                calls.append((event.at, event.times, event.among or event.times))
                columns = self._schema.columns
                causes = {columns[name]: count for name, count in event.variables.items() if name in columns}
                self._watch.see_causes(event.times, causes if event.times else {})
        if calls:
            times, refused, rows = np.array(sorted(calls)).T
            sizes = np.minimum(rows, _MAX_ROWS).astype(np.int64)
            # A batch's refusals are spread evenly among its rows.
            shares = np.repeat(refused / np.maximum(rows, 1), sizes)
            flags = np.diff(np.floor(shares.cumsum() + 1e-6), prepend=0) > 0
            self._watch.see_attempts(flags, np.repeat(times, sizes))
