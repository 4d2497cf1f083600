"""Follow-up times, what gives them away, and the flags of other events: all are known only afterwards."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from math import log, sqrt

import numpy as np

from bedside.data import Flags, Floats, pattern_for, quote
from bedside.tables.plan import Role
from bedside.tables.suggest.measures import beyond_chance, ranking, ranks, sample_of_each, standardised
from bedside.tables.suggest.verdicts import Verdict, surer
from bedside.tables.values.column import Column
from bedside.tables.values.columns import Columns

_MAX_OF_EACH = 1500
_MIN_VALUES = 20
# The chance that a time is shorter where the event cut it off. From the first Bedside asks, and from the
# second it leaves the column out meanwhile.
_SHORTER = 0.67
_MUCH_SHORTER = 0.75
# The rank correlation with the follow-up of censored patients, from which a column gives that away.
_GIVES_AWAY = 0.8
# The share of the follow-up's variance that two columns explain together, as ages at entry and exit do.
_PAIR_EXPLAINS = 0.9
# In a wider table, the slower signs are tried on the numbers that go best with the outcome or its time.
_MAX_JUDGED = 100
_MAX_STATUSES = 4


def _verdict(reason: str, is_certain: bool = False, role: Role = "follow_up") -> Verdict:
    return Verdict(role, reason, is_certain, "follow_up")


class FollowUpSigns:
    """The signs of follow-up in a table, judged on a sample of its rows."""

    def __init__(self, table: Columns, is_event: Flags, is_censored: Flags) -> None:
        self._table = table
        self._rows = sample_of_each(is_event, _MAX_OF_EACH)
        self._is_event = is_event[self._rows]
        self._is_censored = is_censored[self._rows]

    def verdicts(self, columns: Sequence[Column]) -> dict[str, Verdict]:
        """What is concluded of each of these columns that shows a sign."""
        clock = self._table.clock
        numbers = [each for each in columns if each.form == "number"]
        judged = self._closest(numbers, self._cells(clock) if clock else self._is_event.astype(np.float64))
        flags = [each for each in columns if _is_flag(each)]
        pairs = self._named_pairs(judged, [*flags, self._table.status])
        found = {
            time.name: _verdict(f"It looks like the time to {quote(flag.name)}.") for time, flag in pairs
        }
        found |= {each.name: verdict for each in numbers if (verdict := _by_name(each))}
        if clock is None and self._table.status.distinct <= _MAX_STATUSES:
            shorter = {
                each.name: it for each in judged if (it := self._cut_short(each, judged, len(numbers)))
            }
            found = surer(found, shorter)

        wholes = [clock] if clock else sorted(_times(numbers, found), key=lambda each: -each.median)[:3]
        for whole in wholes:
            others = [each for each in judged if each is not whole]
            found = surer(found, self._giving_away(whole, others, len(numbers)))
        if clock:
            found = surer(found, self._sorting_by_time(clock, columns))
        if wholes:
            endings = self._earlier_endings([*_times(numbers, found), *filter(None, [clock])])
            paired = {flag.name for _, flag in pairs}
            reason = "It looks like an event seen during follow-up."
            for flag in flags:
                is_certain = self._marks_an_ending(flag, endings)
                if is_certain or flag.name in paired or flag.is_named("event flag"):
                    found[flag.name] = _verdict(reason, is_certain, "afterwards")
        else:
            found = surer(found, self._later_of_two(judged))
        return {
            each.name: found[each.name]
            for each in columns
            if each.name in found and not each.is_stated_predictor
        }

    def is_fixed(self, time: Column) -> bool:
        """Whether those with no event were all followed for the study's whole length."""
        others = self._cells(time)[~self._is_event]
        return bool(time.range and len(others) and (others == time.range[1]).mean() >= 0.95)

    def span_of_dates(self, dates: Sequence[Column]) -> tuple[Column, Column] | None:
        """Two dates that look like the start and the end of follow-up."""
        for start, end in permutations(dates[:_MIN_VALUES], 2):
            days = self._cells(end) - self._cells(start)
            # A stay in hospital is shorter than this, and its outcome is known for everyone.
            if self._is_span(days) and np.nanmedian(days) > 30:
                is_shorter = ranking(days, self._is_event).z < -2.5
                if is_shorter or end.is_named("end of follow-up"):
                    return start, end
        return None

    def _cells(self, column: Column) -> Floats:
        return column.values if len(self._rows) == len(column.values) else column.values[self._rows]

    def _matrix(self, columns: Sequence[Column]) -> Floats:
        return np.array([self._cells(each) for each in columns]).reshape(len(columns), len(self._rows)).T

    def _closest(self, numbers: list[Column], target: Floats) -> list[Column]:
        if len(numbers) <= _MAX_JUDGED:
            return numbers
        closeness = np.abs((target - target.mean()) @ standardised(self._matrix(numbers)))
        return [numbers[place] for place in np.sort(np.argsort(-closeness)[:_MAX_JUDGED])]

    def _cut_short(self, column: Column, numbers: Sequence[Column], tries: int) -> Verdict | None:
        """The verdict on a number that starts near zero, and is lower where the event happened."""
        if not _starts_near_zero(column) or column.distinct < _MIN_VALUES:
            return None
        cells = self._cells(column)
        shorter = ranking(-cells, self._is_event)
        is_named = column.is_named("length of time")
        if shorter.auc < (0.6 if is_named else _SHORTER) or shorter.z < beyond_chance(
            1 if is_named else tries
        ):
            return None
        sign = "It starts near zero and is lower where the event happened, as a follow-up time is."
        if self.is_fixed(column):
            return _verdict("It looks like a follow-up time, which is known only afterwards.", True)
        if is_named:
            return _verdict(sign)
        # Few patients leave on the first day, but many have a count of zero.
        if not _starts_near_zero(column, 0.1) or (cells == 0).mean() > 0.05:
            return None
        if self._is_measurement(column, numbers):
            return _verdict(sign, True, "predictor") if shorter.auc >= _MUCH_SHORTER else None
        return _verdict(sign, role="follow_up" if shorter.auc >= _MUCH_SHORTER else "predictor")

    def _is_measurement(self, column: Column, numbers: Sequence[Column]) -> bool:
        """Whether, in those with no event, it has a long tail or goes with other numbers, as a hormone does.

        Their follow-up has neither trait, though it falls steeply with the year of entry.
        """
        cells = self._cells(column)[~self._is_event]
        if self._table.setting.is_omic or np.nanmax(cells) > 30 * np.nanmedian(cells):
            return True
        others = [each for each in numbers if each is not column and not _by_name(each)]
        matrix = standardised(self._matrix([column, *others])[~self._is_event])
        likeness = matrix[:, 0] @ matrix[:, 1:]
        is_related = np.abs(likeness) > max(0.2, (beyond_chance(len(others)) + 0.5) / sqrt(len(matrix)))
        return bool((is_related & (likeness > -0.5) & (likeness < _GIVES_AWAY)).any())

    def _sorting_by_time(self, clock: Column, columns: Sequence[Column]) -> dict[str, Verdict]:
        """The columns whose blanks, or whose levels, tell how long a patient was followed."""
        times = self._cells(clock)
        censored = ranks(times[self._is_censored])
        found = {}
        for column in columns:
            if column.missing:
                auc, z = ranking(-times, np.isnan(self._cells(column)))
                if auc >= 0.95 and z > beyond_chance(len(columns)) + 1:
                    reason = f"It is blank where {quote(clock.name)} is short, as a later measurement is."
                    found[column.name] = _verdict(reason, auc >= 0.999, "afterwards")
            if column.form == "category" and column.distinct > 2 and column.name not in found:
                levels = np.nan_to_num(self._cells(column)[self._is_censored], nan=-1).astype(np.int64) + 1
                if len(levels) >= 10 * column.distinct and censored.var():
                    means = np.bincount(levels, censored) / np.maximum(np.bincount(levels), 1)
                    if means[levels].var() >= _GIVES_AWAY**2 * censored.var():
                        reason = f"It gives away the follow-up time {quote(clock.name)}."
                        found[column.name] = _verdict(reason, role="afterwards")
        return found

    def _giving_away(self, time: Column, numbers: Sequence[Column], tries: int) -> dict[str, Verdict]:
        """The numbers that tell how long a patient was followed, alone or in pairs."""
        times = self._cells(time)
        name = quote(time.name)
        found = {}
        for column in numbers:
            cells = self._cells(column)
            if _equals_often(cells, times):
                reason = f"It equals {name} in many rows, as the time to another event does."
                found[column.name] = _verdict(reason, True)
            elif _lies_within(cells, times, tries):
                reason = f"It is never longer than {name}, like the time of something during follow-up."
                if time is self._table.clock and not column.missing:
                    reason += (
                        " If it is when the patient entered the study, the risks are too low: count the time "
                        "from then instead."
                    )
                found[column.name] = _verdict(reason)
            elif _goes_with(cells, times, tries) or _goes_with(
                cells[self._is_censored], times[self._is_censored], tries
            ):
                found[column.name] = _verdict(f"It gives away the follow-up time {name}.")
        rest = [each for each in numbers if each.name not in found]
        if pair := self._explaining_pair(times, rest, tries):
            reason = f"It gives away the follow-up time {name}, together with {quote(pair[1].name)}."
            found[pair[0].name] = _verdict(reason)
        return found

    def _explaining_pair(
        self, times: Floats, numbers: Sequence[Column], tries: int
    ) -> tuple[Column, Column] | None:
        """Two numbers on which the times' regression is nearly exact, the later one first."""
        if len(numbers) < 2:
            return None
        matrix = standardised(np.column_stack([times, self._matrix(numbers)]))
        with_time = matrix[:, 0] @ matrix[:, 1:]
        between = matrix[:, 1:].T @ matrix[:, 1:]
        slopes = (with_time[:, None] - between * with_time) / np.maximum(1 - between**2, 1e-9)
        explained = slopes * with_time[:, None] + slopes.T * with_time
        explained[slopes <= slopes.T] = 0
        later, earlier = divmod(int(explained.argmax()), len(numbers))
        share = min(float(explained[later, earlier]), 1 - 1e-9)
        is_sure = -(len(times) - 3) / 2 * log(1 - share) > 2 * log(tries) + 7
        return (numbers[later], numbers[earlier]) if share >= _PAIR_EXPLAINS and is_sure else None

    def _later_of_two(self, numbers: Sequence[Column]) -> dict[str, Verdict]:
        """The later of two ages or days whose difference looks like a follow-up time."""
        varied = [
            each for each in numbers if each.distinct >= _MIN_VALUES and not _starts_near_zero(each, 0.1)
        ]
        matrix = self._matrix(varied)
        for place, end in enumerate(() if self._table.setting.is_omic else varied):
            # A quick look at a few rows rules out nearly all.
            for other in np.flatnonzero(~(matrix[:30] > matrix[:30, [place]]).any(axis=0)).tolist():
                span = matrix[:, place] - matrix[:, other]
                shorter = ranking(-span, self._is_event) if self._is_span(span) else None
                if not shorter or shorter.auc < _SHORTER or shorter.z < beyond_chance(len(varied)):
                    continue
                # Two moments of one life go together, and neither tells the outcome as their gap does.
                both = standardised(matrix[:, [place, other]])
                own = max(abs(ranking(matrix[:, each], self._is_event).auc - 0.5) for each in (place, other))
                if both[:, 0] @ both[:, 1] >= _GIVES_AWAY and shorter.auc - 0.5 > own + 0.05:
                    reason = f"Its lead over {quote(varied[other].name)} looks like a follow-up time."
                    return {end.name: _verdict(reason)}
        return {}

    def _is_span(self, lengths: Floats) -> bool:
        known = lengths[~np.isnan(lengths)]
        if len(known) < max(_MIN_VALUES, 0.8 * len(lengths)) or (known < 0).mean() > 0.01:
            return False
        return bool(known.min() < 0.2 * np.median(known) and (known == 0).mean() <= 0.05)

    def _named_pairs(self, numbers: Sequence[Column], flags: Sequence[Column]) -> list[tuple[Column, Column]]:
        """Times and flags that share a name, as `time_to_stroke` and `stroke` do, and whose values agree."""
        suffix = pattern_for("time or status")
        by_stem = {suffix.sub("", flag.words[0]): flag for flag in flags if flag.distinct == 2}
        pairs = []
        for time in numbers:
            stem = suffix.sub("", time.words[0])
            if stem != time.words[0] and (flag := by_stem.get(stem)) and _starts_near_zero(time):
                # A time to antibiotics is blank or zero for those who had none.
                cells = np.where(self._cells(time) > 0, self._cells(time), np.nan)
                if np.isnan(cells).mean() < 0.2 and abs(ranking(cells, self._cells(flag) == 1).z) > 2.5:
                    pairs.append((time, flag))
        return pairs

    def _earlier_endings(self, times: Sequence[Column]) -> list[tuple[Flags, Flags]]:
        """For each time that ends with another or before it: the rows where it is earlier, and the same."""
        endings = []
        for earlier, later in permutations(map(self._cells, times[-_MIN_VALUES:]), 2):
            before = earlier < later
            same = earlier == later
            if min(before.sum(), same.sum()) >= 10 and (earlier > later).mean() < 0.1:
                endings.append((before, same))
        return endings

    def _marks_an_ending(self, flag: Column, endings: Sequence[tuple[Flags, Flags]]) -> bool:
        if flag.distinct != 2 or not endings:
            return False
        is_second = self._cells(flag) == 1
        return any(abs(is_second[before].mean() - is_second[same].mean()) > 0.8 for before, same in endings)


def _times(numbers: Sequence[Column], found: Mapping[str, Verdict]) -> list[Column]:
    times = [each for each in numbers if each.name in found and found[each.name].role == "follow_up"]
    return [each for each in times if not each.is_stated_predictor]


def _by_name(column: Column) -> Verdict | None:
    assert column.range
    low, high = column.range
    # A `survival` under 1 is somebody's estimate.
    if high <= 1 or not column.is_named("any time"):
        return None
    if column.is_named("follow-up time"):
        return _verdict(
            "It looks like a follow-up time, which is known only afterwards.", _starts_near_zero(column)
        )
    if column.is_named("length of stay"):
        return _verdict(
            "It is named like a length of stay, which is known only afterwards.", role="afterwards"
        )
    is_time_of_day = low == 0 and high in (23, 24)
    if column.is_named("possible follow-up time") and _starts_near_zero(column) and not is_time_of_day:
        return _verdict("It starts near zero and is named like a follow-up time.")
    return None


def _starts_near_zero(column: Column, share: float = 0.3) -> bool:
    """Whether the lowest value is near zero. Follow-up times start there; clotting times don't."""
    return bool(column.range and 0 <= column.range[0] < share * column.median)


def _is_flag(column: Column) -> bool:
    """Whether the column could tell a few kinds of event apart."""
    if column.form == "number":
        return (
            column.is_whole
            and column.range is not None
            and 0 <= column.range[0] < column.range[1] < _MAX_STATUSES
        )
    return column.form == "category" and column.distinct <= _MAX_STATUSES


def _equals_often(cells: Floats, times: Floats) -> bool:
    same = cells[cells == times]
    # Two scales of 1 to 10 agree in a tenth of the rows by chance.
    return 4 * len(same) >= int((~np.isnan(cells)).sum()) and len(np.unique(same)) >= _MIN_VALUES // 2


def _goes_with(cells: Floats, times: Floats, tries: int) -> bool:
    """Whether Spearman's correlation is high, and beyond chance."""
    known = ~np.isnan(cells + times)
    matrix = standardised(np.column_stack([ranks(cells[known]), ranks(times[known])]))
    correlation = abs(float(matrix[:, 0] @ matrix[:, 1]))
    return correlation >= _GIVES_AWAY and correlation * sqrt(known.sum() - 1) > beyond_chance(tries) + 1


def _lies_within(cells: Floats, times: Floats, tries: int) -> bool:
    """Whether a value is never above its own row's time, though chance would often have it so."""
    known = ~np.isnan(cells + times)
    cells = cells[known]
    times = times[known]
    if not len(cells) or cells.min() < 0:
        return False
    expected = float(np.sort(times).searchsorted(cells).mean())
    return expected >= 6 + log(tries) and int((cells > times).sum()) <= 0.03 * expected
