"""FHIR resources as events: one patient's record and a cohort's export take the same road."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bedside.data import Description, Ints
from bedside.elements import Element, child, children, text
from bedside.events import NEVER, Channel, EventColumns
from bedside.fhir.bundles import Entry
from bedside.fhir.concepts import codes
from bedside.fhir.feeds import Feed, Moment
from bedside.fhir.lists import HIDDEN_ENTRY, Item
from bedside.fhir.observations import (
    NO_VALUE,
    VALID_STATUSES,
    Reading,
    read_amount,
    read_result,
    written_time,
)
from bedside.fhir.occurrences import LISTS, Occurrence, occurrence_of
from bedside.fhir.times import AsOf
from bedside.kernels.window_terms import NO_TEXT, NO_TIME

_ROW = np.dtype(
    [
        ("subject", np.int32),
        ("feed", np.int32),
        ("channel", np.int32),
        ("text", np.int32),
        ("time", np.int64),
        ("known_at", np.int64),
        ("number", np.float64),
        # The same for two copies of one resource.
        ("identity", np.int64),
        ("is_correction", np.bool_),
    ]
)
_ROWS_AT_ONCE = 50_000
_CACHED_CODES = 4096
_HAPPENED = Reading()
# These go by whether something was going on, and not by when it began.
_TAKES_OF_DURATION = ("any", "hours_since")
# For these, two results at one instant are two, though one of them was amended.
_TAKES_THAT_ADD = ("sum", "count")


class Source(NamedTuple):
    """Where an event came from, for saying so."""

    entry: Entry
    reading: Reading
    # Its time, as it was written.
    written: str


class Collector:
    """Turns resources into the events of some variables, and notes what leaves a variable in doubt.

    Args:
        moments: Each subject's times of prediction. What none of them could know is not kept.
        as_of: Gives the zone of a time that has none.
        leeway: How far after a moment an event may be, in microseconds.
        keeps_sources: Whether to keep the resources too, as for one patient.
        wants: Says which codes to keep as they are, for no variable in particular.
    """

    def __init__(
        self,
        feeds: Sequence[Feed],
        moments: Sequence[Sequence[Moment]],
        as_of: AsOf,
        leeway: int = 0,
        keeps_sources: bool = False,
        wants: Callable[[str], bool] | None = None,
    ) -> None:
        self._feeds = list(feeds)
        self._moments = moments
        self._last_times = [max((each.time for each in own), default=NO_TIME) + leeway for own in moments]
        self._as_of = as_of
        self._wants = wants
        self._named = len(feeds)
        self._places_of = lru_cache(_CACHED_CODES)(self._find_places)
        self._bound_places: defaultdict[str, list[int]] = defaultdict(list)
        for place, feed in enumerate(feeds):
            self._bound_places[feed.kind].append(place)
        self._plain: dict[str, int] = {}
        self._channels: dict[tuple[int, str], int] = {}
        self._texts: dict[str, int] = {}
        self._rows: list[tuple[Any, ...]] = []
        self._parts: list[NDArray[Any]] = []
        self._serial = count()
        self._copies: Counter[tuple[int, int, str]] = Counter()
        # For one patient, by feed: a result before this time could change nothing, and so is not read.
        self._floors = {place: feed.since(moments[0][0]) for place, feed in enumerate(feeds) if keeps_sources}
        self.kept = 0
        self.sources: list[Source] | None = [] if keeps_sources else None
        # By variable, subject and time of prediction: why its events may not be all.
        self.doubts: dict[tuple[str, int, int], str] = {}
        # By variable: why results were passed over.
        self.passed_over: defaultdict[str, set[str]] = defaultdict(set)

    def _find_places(self, kind: str, given: tuple[str, ...]) -> list[int]:
        """The feeds that take a resource of this kind with these codes."""
        places = [
            place
            for place, feed in enumerate(self._feeds[: self._named])
            if feed.kind in (kind, "") and any(code in feed.codes for code in given)
        ]
        for code in given:
            if self._wants and self._wants(code):
                if code not in self._plain:
                    self._plain[code] = len(self._feeds)
                    self._feeds.append(Feed("", Description(codes=(code,))))
                places.append(self._plain[code])
        return places

    def add_observation(self, entry: Entry, subject: int = 0) -> None:
        observation = entry.resource
        # One with a focus is about someone or something else, such as a fetus.
        if observation.get("focus"):
            return
        written = written_time(observation)
        time = self._as_of.stamp(written)
        for position, part in enumerate((observation, *children(observation, "component"))):
            tests = codes(part, "code")
            for place in self._places_of("Observation", tuple(tests)):
                feed = self._feeds[place]
                is_correction = VALID_STATUSES.get(text(observation, "status"))
                if is_correction is None:
                    self.passed_over[feed.name].add("status")
                elif not NO_TIME < time < self._floors.get(place, NO_TIME):
                    known_at = self._known_at(text(observation, "issued"))
                    source = Source(entry, read_result(feed, observation, part, tests), written)
                    self._add(subject, place, time, known_at, source, position, is_correction)

    def add_item(self, item: Item, subject: int = 0) -> None:
        """Add an entry of one of the `LISTS`."""
        kind = LISTS[item.entry.kind]
        places = self._places_of(kind, tuple(item.codes))
        others = [place for place in self._bound_places[kind] if place not in places]
        hidden_from = others if others and item.is_hidden else []
        if (places or hidden_from) and (occurrence := occurrence_of(item.entry)):
            for place in places:
                self._add_occurrence(subject, place, item.entry, occurrence)
            for place in hidden_from:
                self._add_occurrence(subject, place, item.entry, occurrence._replace(doubt=HIDDEN_ENTRY))

    def _add_occurrence(self, subject: int, place: int, entry: Entry, occurrence: Occurrence) -> None:
        feed = self._feeds[place]
        start = self._as_of.stamp(occurrence.start)
        end = NEVER if occurrence.is_running else max(start, self._as_of.stamp(occurrence.end))
        known_at = self._known_at(occurrence.recorded)
        if occurrence.doubt:
            self._doubt(
                subject, feed, occurrence.doubt, max(start, known_at), NEVER if end == NO_TIME else end
            )
            return
        during = [each.time for each in self._moments[subject] if max(start, known_at) <= each.time < end]
        if feed.take in _TAKES_OF_DURATION:
            source = Source(entry, _HAPPENED, occurrence.start)
            for time in (*during, end):
                self._add(subject, place, time, known_at, source)
            if occurrence.open_end:
                changed = self._as_of.stamp(text(child(entry.resource, "meta"), "lastUpdated"))
                until = NEVER if changed == NO_TIME else changed
                self._doubt(subject, feed, occurrence.open_end, max(start, known_at), until)
        elif feed.take == "count" or entry.kind != "MedicationAdministration":
            self._add(subject, place, start, known_at, Source(entry, _HAPPENED, occurrence.start))
        else:
            # A dose counts once it has all been given.
            source = Source(entry, _dose(feed, entry.resource), occurrence.end or occurrence.start)
            self._add(subject, place, end, known_at, source)
            for time in during if feed.take == "sum" else ():
                self.doubts[feed.name, subject, time] = "a dose is still being given"

    def _known_at(self, recorded: str) -> int:
        return NO_TIME if self._as_of.is_live else self._as_of.stamp(recorded)

    def _doubt(self, subject: int, feed: Feed, reason: str, start: int, end: int) -> None:
        """Note a doubt for each moment whose window meets a stretch of time."""
        for moment in self._moments[subject]:
            if start <= moment.time and feed.since(moment) <= end:
                self.doubts[feed.name, subject, moment.time] = reason

    def _add(
        self,
        subject: int,
        place: int,
        time: int,
        known_at: int,
        source: Source,
        position: int = 0,
        is_correction: bool = False,
    ) -> None:
        feed = self._feeds[place]
        last_time = self._last_times[subject]
        if time > last_time or known_at > last_time:
            self.passed_over[feed.name].add("later")
            return
        if time == NO_TIME and feed.has_window:
            self.passed_over[feed.name].add("undated")
            if feed.take != "last":
                self._doubt(subject, feed, "an entry has no date", known_at, NEVER)
            return
        entry, reading, _ = source
        channel = self._channels.setdefault((place, reading.unit), len(self._channels))
        word = self._texts.setdefault(reading.text, len(self._texts)) if reading.text else NO_TEXT
        identity = hash((self._identity(entry, place), position))
        self._rows.append(
            (subject, place, channel, word, time, known_at, reading.number, identity, is_correction)
        )
        self.kept += 1
        if self.sources is not None:
            self.sources.append(source)
            if not feed.entry.within and known_at <= self._moments[subject][0].time:
                self._floors[place] = max(self._floors[place], time)
        if len(self._rows) == _ROWS_AT_ONCE:
            self._pack()

    def _identity(self, entry: Entry, place: int) -> object:
        """What two copies of a resource share. Two searches may find it, or two pages of one."""
        if address := text(entry.resource, "id") or entry.full_url:
            return address
        if not entry.origin or self._feeds[place].take == "last":
            return next(self._serial)
        # With no id, like resources are copies in different Bundles, and are several in one.
        content = repr(entry.resource)
        self._copies[entry.origin, place, content] += 1
        return content, self._copies[entry.origin, place, content]

    def _pack(self) -> None:
        self._parts.append(np.array(self._rows, _ROW))
        self._rows.clear()

    @property
    def channels(self) -> list[Channel]:
        codes_by_place = {place: code for code, place in self._plain.items()}
        return [
            Channel(codes_by_place.get(place, ""), unit, self._feeds[place].name)
            for place, unit in self._channels
        ]

    @property
    def texts(self) -> list[str]:
        return list(self._texts)

    def finish(self) -> tuple[EventColumns, NDArray[np.int32], Ints]:
        """The events, less copies and results since corrected; their feeds; their places in `sources`."""
        self._pack()
        rows = np.concatenate(self._parts)
        self._parts.clear()
        keys = ("text", "number", "is_correction", "identity", "time", "feed", "subject")
        order = np.lexsort([rows[key] for key in keys])
        rows = rows[order]
        same_instant = _same_as_next(rows, ("subject", "feed", "time"))
        is_copy = same_instant & _same_as_next(rows, ("identity",))
        instants: Ints = np.cumsum(~same_instant) - ~same_instant
        is_corrected = np.bincount(instants, rows["is_correction"])[instants] > 0
        adds = np.array([feed.take in _TAKES_THAT_ADD for feed in self._feeds], bool)
        is_replaced = is_corrected & ~rows["is_correction"] & ~adds[rows["feed"]]
        is_kept = ~(is_copy | is_replaced)
        columns = EventColumns._make(rows[name][is_kept] for name in EventColumns._fields)
        return columns, rows["feed"][is_kept], order[is_kept]


def _same_as_next(rows: NDArray[Any], fields: Sequence[str]) -> NDArray[np.bool_]:
    is_same = np.zeros(len(rows), bool)
    is_same[:-1] = np.logical_and.reduce([rows[field][:-1] == rows[field][1:] for field in fields])
    return is_same


def _dose(feed: Feed, administration: Element) -> Reading:
    dose = child(child(administration, "dosage"), "dose")
    return read_amount(feed, dose) if dose else NO_VALUE
