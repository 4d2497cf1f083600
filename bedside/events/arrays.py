"""Events and moments of prediction as arrays, whatever their source."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bedside.data import Floats, Ints, level_number
from bedside.errors import BadInput
from bedside.kernels.window_terms import NO_TEXT

Places: TypeAlias = NDArray[np.int32]
# A subject, and a time of prediction.
SubjectMoment: TypeAlias = tuple[str, int]

# When a subject with no events was first known.
NEVER = 2**63 - 1
_MAX_NUMBER_LENGTH = 32


class Channel(NamedTuple):
    """The events of one code in one unit."""

    code: str
    unit: str = ""
    # The one variable that they feed, whatever its codes, where a FHIR binding has already chosen them.
    variable: str = ""


class EventColumns(NamedTuple):
    """Events in any order. Subjects, channels and texts are places in lists, and times are microseconds."""

    subject: Places
    channel: Places
    time: Ints
    number: Floats
    # These two are empty if no event has one.
    known_at: Ints
    text: Places


@dataclass(frozen=True)
class Events:
    """Events sorted by subject, channel and time, so that a window is one slice of each run.

    A run is one subject's events of one channel. Make them with `sorted_events`.
    """

    subjects: Sequence[str]
    channels: Sequence[Channel]
    texts: Sequence[str]
    # By subject: its first run, and when its first event of any code was known, kept or not.
    first_runs: Ints
    first_known: Ints
    # By run.
    run_starts: Ints
    run_channels: Places
    # By event, as in `EventColumns`.
    time: Ints
    number: Floats
    known_at: Ints
    text: Places
    # None if no event has a time.
    has_zones: bool | None
    # The source's codes that no variable needed.
    other_codes: Sequence[str] = ()
    # Sentences about how the source was read.
    notices: Sequence[str] = ()
    # From FHIR, by variable. A state, such as an age or a diagnosis, is known at some subjects' moments.
    states: Mapping[str, Mapping[SubjectMoment, float | str]] = field(default_factory=dict)
    # Where a variable's events may not all be here; and the variables for which that is everywhere.
    doubts: Mapping[str, Collection[SubjectMoment]] = field(default_factory=dict)
    unlisted: Collection[str] = ()

    def __len__(self) -> int:
        return len(self.time)

    def places_of(self, subjects: Sequence[str]) -> Ints:
        """Each subject's place, or -1."""
        return np.array([self._places.get(subject, -1) for subject in subjects], np.int64)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {subject: place for place, subject in enumerate(self.subjects)}


@dataclass(frozen=True)
class Moments:
    """Whom to predict for, and when: one for each row. A time that is not known is `NO_TIME`."""

    subjects: Sequence[str]
    times: Ints
    stay_starts: Ints
    has_zones: bool | None
    # Why a row can have no value from events. Its time is `NO_TIME`.
    faults: Mapping[int, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.times)

    @cached_property
    def keys(self) -> list[SubjectMoment]:
        return list(zip(self.subjects, self.times.tolist(), strict=True))

    def take(self, rows: Ints) -> "Moments":
        """The moments of these rows, none of which has a fault."""
        subjects = [self.subjects[row] for row in rows.tolist()]
        return Moments(subjects, self.times[rows], self.stay_starts[rows], self.has_zones)


def sorted_events(
    columns: EventColumns,
    subjects: Sequence[str],
    channels: Sequence[Channel],
    texts: Sequence[str],
    first_known: Ints,
    has_zones: bool | None,
) -> Events:
    """The columns as `Events`. An event with no number takes the one that its text spells, if any."""
    from bedside.kernels.windows import sort_into_runs

    number = columns.number
    text = columns.text if texts else columns.text[:0]
    if len(text):
        spelt = [level_number(each) if len(each) <= _MAX_NUMBER_LENGTH else np.nan for each in texts]
        number = np.where(np.isnan(number), np.array([*spelt, np.nan])[text], number)
        text = _ranks(texts)[text]
    order, first_runs, run_starts, run_channels = sort_into_runs(
        columns.subject,
        _ranks(channels).take(columns.channel),
        columns.time,
        number,
        len(subjects),
        len(channels),
    )
    return Events(
        subjects=subjects,
        channels=sorted(channels),
        texts=sorted(texts),
        first_runs=first_runs,
        first_known=first_known,
        run_starts=run_starts,
        run_channels=run_channels,
        time=columns.time.take(order),
        number=number.take(order),
        known_at=columns.known_at.take(order) if len(columns.known_at) else columns.known_at,
        text=text.take(order) if len(text) else text,
        has_zones=has_zones,
    )


def _ranks(items: Sequence[str] | Sequence[Channel]) -> Places:
    """Each item's place once they are sorted, and then `NO_TEXT`, which so maps to itself."""
    ranks = np.full(len(items) + 1, NO_TEXT, np.int32)
    ranks[sorted(range(len(items)), key=items.__getitem__)] = np.arange(len(items))
    return ranks


class Zones:
    """Refuses to compare times that have a zone with times that have none."""

    def __init__(self) -> None:
        self._sources: dict[bool, str] = {}

    @property
    def present(self) -> bool | None:
        """Whether the times so far have zones. None if there were no times."""
        return next(iter(self._sources), None)

    def see(self, has_zone: bool | None, source: str) -> None:
        """Note one more time, or column of them, from a source such as "the events"."""
        if has_zone is None or has_zone in self._sources:
            return
        self._sources[has_zone] = source
        if len(self._sources) > 1:
            zoned = self._sources[True]
            plain = self._sources[False]
            problem = (
                f"Some times in {zoned} have a time zone, and some have none"
                if zoned == plain
                else f"Times in {zoned} have a time zone, but times in {plain} have none"
            )
            raise BadInput(
                f"{problem}, so their order is not known. Give a zone with every time, or with none.",
                "events",
            )
