"""Many patients' resources, in any order, read as of each row's own moment."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import orjson

from bedside.data import BoundVariable, CodeSet, Description, bound_state, code_system_of, listing
from bedside.elements import Element, text
from bedside.errors import BadInput
from bedside.events import NEVER, Channel, EventColumns, Moments
from bedside.fhir.bundles import Entry
from bedside.fhir.collecting import Collector
from bedside.fhir.feeds import RESOURCE_TYPES, Feed, Moment
from bedside.fhir.findings import Found
from bedside.fhir.lists import Item
from bedside.fhir.observations import written_time
from bedside.fhir.occurrences import LISTS, item_of, occurrence_of
from bedside.fhir.states import States
from bedside.fhir.subjects import subject_id_of
from bedside.fhir.times import AsOf
from bedside.kernels.window_terms import NO_TIME

# The types of a patient's own resources that are read.
RECORD_TYPES = frozenset({"Patient", "Observation", *LISTS})

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_PATIENT_FIELDS = ("resourceType", "birthDate", "gender", "extension")
_PRODUCT_FIELDS = ("code", "ingredient", "contained")


class Export:
    """Takes a resource at a time, and keeps only what some variables need of some subjects.

    Args:
        entries: The variables, of which it reads those that events or a record's state give.
        place_of: Gives the place in `subjects` of a patient's id, or -1.
        wants: Says which codes to keep as they are, as a draft needs.
    """

    def __init__(
        self,
        entries: Mapping[str, Description],
        subjects: Sequence[str],
        moments: Moments,
        place_of: Callable[[str], int],
        wants: Callable[[str], bool] | None = None,
    ) -> None:
        self._subjects = subjects
        self._place_of = place_of
        self._states = [bound for name, entry in entries.items() if (bound := bound_state(name, entry))]
        stated = {bound.name for bound in self._states}
        timed = {name: entry for name, entry in entries.items() if entry.is_from_events}
        self._feeds = [Feed(name, entry) for name, entry in timed.items() if name not in stated]
        self._keeps_all = wants is not None
        places = {subject: place for place, subject in enumerate(subjects)}
        self._moments: list[list[Moment]] = [[] for _ in subjects]
        rows = zip(moments.subjects, moments.times.tolist(), moments.stay_starts.tolist(), strict=True)
        for subject, time, stay_start in rows:
            if subject in places and time != NO_TIME:
                self._moments[places[subject]].append(Moment(time, stay_start))
        # A date with no time of day is taken in UTC, so that no machine's own zone changes a cohort.
        self._in_utc = AsOf.at(_EPOCH)
        self.collector = Collector(self._feeds, self._moments, self._in_utc, wants=wants)
        self._wanted = [(RESOURCE_TYPES[b.binding.source], b.codes) for b in self._states if b.binding.codes]
        self._products: dict[str, Element] = {}
        self._distinct_products: dict[bytes, Element] = {}
        self._patients: dict[int, Entry] = {}
        self._lists: defaultdict[int, defaultdict[str, list[Item]]] = defaultdict(lambda: defaultdict(list))
        # The code systems of each type of resource that the export holds.
        self._systems: dict[str, set[str]] = {}
        self.first_known = np.full(len(subjects), NEVER)

    @property
    def reads_drugs(self) -> bool:
        """Whether `add_product` must be given every Medication before anything else is added."""
        kinds = [*(feed.kind for feed in self._feeds), *(kind for kind, _ in self._wanted)]
        return self._keeps_all or any(not kind or kind.startswith("Medication") for kind in kinds)

    def add_product(self, product: Element) -> None:
        # Some EHRs make a Medication for every order, and most of those are alike.
        kept = {name: product[name] for name in _PRODUCT_FIELDS if name in product} or {"code": {}}
        self._products[Entry(product).reference] = self._distinct_products.setdefault(
            orjson.dumps(kept), kept
        )

    def add(self, resource: Element) -> None:
        kind = text(resource, "resourceType")
        systems = self._systems.setdefault(LISTS.get(kind, kind), set())
        if (subject := self._place_of(subject_id_of(resource))) < 0:
            return
        entry = Entry(resource)
        if kind == "Patient":
            self._patients[subject] = Entry({name: resource.get(name) for name in _PATIENT_FIELDS})
            self.first_known[subject] = NO_TIME
        elif kind == "Observation":
            self.collector.add_observation(entry, subject)
            self._note_record(subject, written_time(resource), text(resource, "issued"))
        elif kind in LISTS and (occurrence := occurrence_of(entry)):
            item = item_of(entry, self._products)
            systems.update(map(code_system_of, item.codes))
            self.collector.add_item(item, subject)
            self._note_record(subject, occurrence.start, occurrence.recorded)
            if any(
                own == LISTS[kind] and (item.is_hidden or item.matches(codes)) for own, codes in self._wanted
            ):
                self._lists[subject][LISTS[kind]].append(item)

    def _note_record(self, subject: int, happened: str, recorded: str) -> None:
        if self.first_known[subject] != NO_TIME:
            known = max(self._in_utc.stamp(happened), self._in_utc.stamp(recorded))
            self.first_known[subject] = min(known, self.first_known[subject])

    def events(self) -> tuple[EventColumns, list[Channel], list[str]]:
        """The events, with the channels and the texts that they are numbered by."""
        columns, *_ = self.collector.finish()
        return columns, self.collector.channels, self.collector.texts

    def doubts(self) -> dict[str, set[tuple[str, int]]]:
        """For each variable, the subjects and moments whose events may not all be here."""
        doubts = defaultdict(set)
        for name, subject, time in self.collector.doubts:
            doubts[name].add((self._subjects[subject], time))
        return doubts

    def unlisted(self) -> dict[str, str]:
        """Why the export cannot show that a variable has no events, or that a state is absent."""
        wanted = [(feed.name, feed.kind, feed.codes) for feed in self._feeds if feed.kind]
        wanted += [
            (b.name, RESOURCE_TYPES[b.binding.source], b.codes) for b in self._states if b.binding.codes
        ]
        return {name: why for name, kind, codes in wanted if (why := self._why_unlisted(kind, codes))}

    def _why_unlisted(self, kind: str, codes: CodeSet) -> str | None:
        if kind not in self._systems:
            return f"the files hold no {kind}"
        systems = self._systems[kind]
        return (
            f"each {kind} is coded in {listing(sorted(systems))}"
            if systems and not systems & codes.systems
            else None
        )

    def states(self) -> dict[str, dict[tuple[str, int], float | str]]:
        """The known values of each state, by subject and moment."""
        unlisted = self.unlisted()
        values: dict[str, dict[tuple[str, int], float | str]] = {bound.name: {} for bound in self._states}
        for subject, time, states in self._each_moment() if self._states else ():
            has_record = self.first_known[subject] <= time
            for bound in self._states:
                why = unlisted.get(bound.name) or (None if has_record else "there is no record")
                if (value := self._state(states, bound, why)) is not None:
                    values[bound.name][self._subjects[subject], time] = value
        return values

    def _each_moment(self) -> Iterator[tuple[int, int, States]]:
        for subject, moments in enumerate(self._moments):
            for time in {moment.time for moment in moments}:
                as_of = AsOf.at(_EPOCH + timedelta(microseconds=time))
                yield subject, time, States(self._patients.get(subject), self._lists.get(subject, {}), as_of)

    @staticmethod
    def _state(states: States, bound: BoundVariable, why_not_whole: str | None) -> float | str | None:
        try:
            finding = states.read(bound, lambda _: why_not_whole)
        except BadInput:
            # They were not yet born.
            return None
        return finding.value if isinstance(finding, Found) else None
