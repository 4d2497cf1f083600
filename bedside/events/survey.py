"""What a cohort's events look like up to each subject's last prediction. Nothing later is seen."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bedside.data import Flags, Floats, Ints, VariableEntry, default_look_back
from bedside.events.arrays import Events, Moments, Places
from bedside.events.rules import WindowRules, needs_value, target_unit
from bedside.kernels.window_terms import NO_TEXT, NO_TIME


class Sample(NamedTuple):
    """Some events, in the order of their subjects."""

    subject: Ints
    # How long before the prediction, in microseconds; or NaN for an event with no time.
    age: Floats
    in_stay: Flags
    number: Floats
    text: Places


@dataclass(frozen=True)
class Survey:
    events: Events
    # By subject: the last prediction, and the start of its stay.
    nows: Ints
    stay_starts: Ints
    is_seen: Flags
    # By run.
    run_subjects: Ints
    seen_in_run: Ints

    @classmethod
    def of(cls, events: Events, moments: Moments) -> "Survey":
        subjects = events.places_of(moments.subjects)
        nows = np.full(len(events.subjects), NO_TIME)
        stay_starts = nows.copy()
        rows = np.flatnonzero(subjects >= 0)
        np.maximum.at(nows, subjects[rows], moments.times[rows])
        last = rows[moments.times[rows] == nows[subjects[rows]]]
        np.maximum.at(stay_starts, subjects[last], moments.stay_starts[last])

        run_subjects = np.repeat(np.arange(len(nows)), np.diff(events.first_runs))
        now = np.repeat(nows[run_subjects], np.diff(events.run_starts))
        is_seen = (events.time <= now) & (now != NO_TIME)
        if len(events.known_at):
            is_seen &= events.known_at <= now
        seen_in_run = np.add.reduceat(is_seen, events.run_starts[:-1], dtype=np.int64)
        return cls(events, nows, stay_starts, is_seen, run_subjects, seen_in_run)

    def subjects_by_code(self) -> Counter[str]:
        """How many subjects have each code."""
        codes, own = np.unique([channel.code for channel in self.events.channels], return_inverse=True)
        runs = np.flatnonzero(self.seen_in_run)
        code = own[self.events.run_channels[runs]]
        # A subject's runs of one code lie together.
        is_first = (np.diff(code, prepend=-1) != 0) | (np.diff(self.run_subjects[runs], prepend=-1) != 0)
        counts = np.bincount(code[is_first], minlength=len(codes))
        return +Counter(dict(zip(codes.tolist(), counts.tolist(), strict=True)))

    def commonest_unit(self, channels: Collection[int]) -> str | None:
        """The unit that most of these channels' events are in, of those that have one."""
        sizes = np.bincount(self.events.run_channels, self.seen_in_run, len(self.events.channels))
        units: Counter[str] = Counter()
        for channel in channels:
            units[self.events.channels[channel].unit] += int(sizes[channel])
        return max(sorted(filter(None, +units)), key=units.__getitem__, default=None)

    def sample(self, channels: Collection[int]) -> Sample:
        """The events of these channels."""
        events = self.events
        is_wanted = np.zeros(len(events.channels), bool)
        is_wanted[list(channels)] = True
        runs = np.flatnonzero(is_wanted[events.run_channels])
        sizes = events.run_starts[runs + 1] - events.run_starts[runs]
        places = np.arange(sizes.sum()) + np.repeat(
            events.run_starts[runs] - (np.cumsum(sizes) - sizes), sizes
        )
        subject = np.repeat(self.run_subjects[runs], sizes)[self.is_seen[places]]
        places = places[self.is_seen[places]]
        time = events.time[places]
        starts = self.stay_starts[subject]
        return Sample(
            subject,
            np.where(time == NO_TIME, np.nan, self.nows[subject] - time),
            (starts != NO_TIME) & (time >= starts),
            events.number[places],
            events.text[places] if len(events.text) else np.full(len(places), NO_TEXT, np.int32),
        )


def settled_entries(
    entries: Mapping[str, VariableEntry], events: Events, moments: Moments
) -> dict[str, VariableEntry]:
    """The entries, stating what a cohort's events settle, so that a patient's events are read as those were.

    A variable with no unit gets its events' commonest. A default look-back is stated: a year for a
    measurement, and none for a finding.
    """
    has_units = any(channel.unit for channel in events.channels)
    unsettled = {
        name: entry
        for name, entry in entries.items()
        if entry.is_from_events
        and (
            default_look_back(entry)
            or (has_units and _lacks_unit(entry))
            or (events.texts and _lacks_kind(entry))
        )
    }
    settled = dict(entries)
    if not unsettled:
        return settled
    survey = Survey.of(events, moments)
    channels: list[list[int]] = [[] for _ in unsettled]
    rules = WindowRules(unsettled)
    for place, channel in enumerate(events.channels):
        for link in rules.links_of(channel):
            channels[link.variable].append(place)
    for (name, entry), own in zip(unsettled.items(), channels, strict=True):
        sample = survey.sample(own)
        numbers = sample.number[~np.isnan(sample.number)]
        words = np.sum(np.isnan(sample.number) & (sample.text != NO_TEXT))
        has_numbers = len(numbers) > words
        changes: dict[str, object] = {}
        if has_numbers and words and _lacks_kind(entry):
            changes["kind"] = "number"
        if has_numbers and _lacks_unit(entry) and (unit := survey.commonest_unit(own)):
            changes["unit"] = unit
        if entry.fhir and len(sample.number) and (days := default_look_back(entry)):
            is_measured = entry.kind == "number" or (has_numbers and not set(np.unique(numbers)) <= {0, 1})
            changes["fhir"] = entry.fhir.model_copy(update={"max_age_days": days if is_measured else None})
        settled[name] = entry.model_copy(update=changes)
    return settled


def _lacks_kind(entry: VariableEntry) -> bool:
    """Whether the kind is open and matters: the `first` of a number passes over a word among the numbers."""
    return entry.take == "first" and entry.kind is None and not entry.levels


def _lacks_unit(entry: VariableEntry) -> bool:
    return needs_value(entry) and not target_unit(entry)
