"""Sorting events into runs of one subject and channel, and reducing a window of those runs to a value."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bedside.data import Flags, Floats, Ints
from bedside.kernels.compile import borrowing, inlined, kernel
from bedside.kernels.window_terms import HOUR, NO_TEXT, NO_TIME, Aggregate, Status

Places: TypeAlias = NDArray[np.int32]
Records: TypeAlias = NDArray[Any]

# What an event holds. Of several at one instant, a later one here wins.
_NOTHING = 0
_UNCONVERTIBLE = 1
_TEXT = 2
_NUMBER = 3
# A variable's running state. `key` is a number, or a text's rank.
_TALLY = np.dtype(
    [
        ("start", np.int64),
        ("events", np.int64),
        ("dropped", np.int64),
        ("total", np.float64),
        ("first_time", np.int64),
        ("first_holds", np.int64),
        ("first_key", np.float64),
        ("first_text", np.int64),
        ("last_time", np.int64),
        ("last_holds", np.int64),
        ("last_key", np.float64),
        ("last_text", np.int64),
    ]
)
_END_OF_TIME = 2**63 - 1


@kernel
def sort_into_runs(
    subject: Places, channel: Places, time: Ints, number: Floats, subjects: int, channels: int
) -> tuple[Ints, Ints, Ints, Places]:
    """The events' order, each subject's first run, each run's first event, and each run's channel.

    The order is by subject, channel, time and number, so that even a sum's rounding does not depend on the
    rows' order. Two counting sorts do most of it. An event with a negative subject is left out.
    """
    starts = np.zeros(subjects + 1, np.int64)
    for own in subject:
        if own >= 0:
            starts[own + 1] += 1
    longest = starts.max()
    starts = np.cumsum(starts)
    order = np.empty(starts[-1], np.int64)
    ends = starts.copy()
    for event, own in enumerate(subject):
        if own >= 0:
            order[ends[own]] = event
            ends[own] += 1

    first_runs = np.zeros(subjects + 1, np.int64)
    run_starts = np.zeros(len(order) + 1, np.int64)
    run_channels = np.empty(len(order), np.int32)
    places = np.zeros(channels, np.int64)
    own_events = np.empty(longest, np.int64)
    runs = 0
    for own in range(subjects):
        size = starts[own + 1] - starts[own]
        for k in range(size):
            event = order[starts[own] + k]
            own_events[k] = event
            if places[channel[event]] == 0:
                run_channels[runs] = channel[event]
                runs += 1
            places[channel[event]] += 1
        first_runs[own + 1] = runs
        run_channels[first_runs[own] : runs].sort()
        for run in range(first_runs[own], runs):
            run_starts[run + 1] = run_starts[run] + places[run_channels[run]]
            places[run_channels[run]] = run_starts[run]
        for k in range(size):
            event = own_events[k]
            order[places[channel[event]]] = event
            places[channel[event]] += 1
        for run in range(first_runs[own], runs):
            places[run_channels[run]] = 0
            events = order[run_starts[run] : run_starts[run + 1]]
            if not _insertion_sort(events, time, number):
                _merge_sort(events, time, number)
    return order, first_runs, run_starts[: runs + 1].copy(), run_channels[:runs].copy()


@borrowing
def _insertion_sort(run: Ints, time: Ints, number: Floats) -> bool:
    """Whether the run is now sorted by time and number. It gives up unless the rows were nearly in order."""
    moves_left = 8 * len(run)
    for k in range(1, len(run)):
        event = run[k]
        place = k
        while place > 0 and _is_before(event, run[place - 1], time, number):
            run[place] = run[place - 1]
            place -= 1
        run[place] = event
        moves_left -= k - place
        if moves_left < 0:
            return False
    return True


@inlined
def _is_before(one: int, other: int, time: Ints, number: Floats) -> bool:
    if time[one] != time[other]:
        return bool(time[one] < time[other])
    return bool(number[one] < number[other] or (np.isnan(number[other]) and not np.isnan(number[one])))


@kernel
def _merge_sort(run: Ints, time: Ints, number: Floats) -> None:
    by_number = run[np.argsort(number[run], kind="mergesort")]
    by_time = np.argsort(time[by_number], kind="mergesort")
    for k in range(len(run)):
        run[k] = by_number[by_time[k]]


def new_tallies(variables: int) -> Records:
    """Room for `reduce_windows` to work in."""
    return np.empty(variables, _TALLY)


@borrowing
def reduce_windows(
    runs: tuple[Ints, Ints, Places, Ints],
    events: tuple[Ints, Ints, Floats, Places],
    moments: tuple[Ints, Ints, Ints],
    rules: Records,
    marks: Floats,
    ranks: Places,
    first_links: Ints,
    links: Records,
    incomplete: Flags,
    tallies: Records,
    cells: Records,
) -> None:
    """Fill `cells`, which like `incomplete` has a row for each variable and a column for each moment.

    `marks` has each variable's numbers that mean "missing". In `ranks`, a text that means so is negative.
    """
    first_runs, run_starts, run_channels, first_known = runs
    time = events[0]
    subjects, nows, stay_starts = moments
    for moment in range(len(nows)):
        subject = subjects[moment]
        now = nows[moment]
        has_record = now != NO_TIME and subject >= 0 and first_known[subject] <= now
        for variable in range(len(rules)):
            _reset(tallies[variable], rules[variable], now, stay_starts[moment])
        if has_record:
            for run in range(first_runs[subject], first_runs[subject + 1]):
                channel = run_channels[run]
                dated = _first_after(time, run_starts[run], run_starts[run + 1], NO_TIME)
                end = _first_after(time, dated, run_starts[run + 1], now)
                for link in links[first_links[channel] : first_links[channel + 1]]:
                    rule = rules[link.variable]
                    tally = tallies[link.variable]
                    own_marks = marks[link.variable]
                    own_ranks = ranks[rule.ranking]
                    # A change is between two instants, and an event with no time is at none.
                    if dated > run_starts[run] and rule.aggregate != Aggregate.CHANGE:
                        _add(tally, rule, link, own_marks, own_ranks, events, run_starts[run], dated, now)
                    begin = _first_after(time, dated, end, tally.start - 1)
                    _add(tally, rule, link, own_marks, own_ranks, events, begin, end, now)
        for variable in range(len(rules)):
            cell = cells[variable, moment]
            rule = rules[variable]
            tally = tallies[variable]
            is_settled = rule.aggregate == Aggregate.ANY and tally.events > 0
            cell.number = np.nan
            cell.text = NO_TEXT
            if now == NO_TIME:
                cell.status = Status.NO_MOMENT.value
            elif rule.in_stay and stay_starts[moment] == NO_TIME:
                cell.status = Status.NO_STAY.value
                _reset(tally, rule, now, NO_TIME)
            elif incomplete[variable, moment] and not is_settled:
                cell.status = Status.INCOMPLETE.value
            elif not has_record:
                cell.status = Status.NO_RECORD.value
            else:
                cell.status = _finish(cell, tally, rule, now).value
            cell.events = tally.events
            cell.dropped = tally.dropped
            cell.latest = tally.last_time


@inlined
def _first_after(time: Ints, begin: int, end: int, limit: int) -> int:
    """The place of the first event in a sorted stretch that is after the limit, by binary search."""
    if begin == end or time[begin] > limit:
        return begin
    if time[end - 1] <= limit:
        return end
    while begin < end:
        middle = (begin + end) // 2
        if time[middle] > limit:
            end = middle
        else:
            begin = middle + 1
    return begin


@inlined
def _reset(tally: Any, rule: Any, now: int, stay_start: int) -> None:
    tally.start = max(now - rule.reach, stay_start) if rule.in_stay else now - rule.reach
    tally.events = 0
    tally.dropped = 0
    tally.total = 0.0
    tally.first_time = _END_OF_TIME
    tally.last_time = NO_TIME
    tally.last_holds = -1


@borrowing
def _add(
    tally: Any,
    rule: Any,
    link: Any,
    marks: Floats,
    ranks: Places,
    events: tuple[Ints, Ints, Floats, Places],
    begin: int,
    end: int,
    now: int,
) -> None:
    """Add a stretch of one run to a variable's tally. `known_at` and `text` are empty if no event has one."""
    time, known_at, number, text = events
    aggregate = rule.aggregate
    is_converted = link.scale != 1 or link.offset != 0
    for event in range(begin, end):
        if len(known_at) and known_at[event] > now:
            continue
        key = number[event]
        word = text[event] if rule.reads_text and len(text) else NO_TEXT
        holds = _NOTHING if np.isnan(key) else _NUMBER
        if word != NO_TEXT and (rule.prefers_text or holds == _NOTHING):
            key = ranks[word]
            holds = _TEXT if key >= 0 else _NOTHING
        elif holds == _NUMBER:
            for mark in marks:
                if key == mark:
                    holds = _NOTHING
            if holds == _NUMBER and is_converted:
                key = _to_ten_figures(key * link.scale + link.offset)
                holds = _UNCONVERTIBLE if np.isnan(key) else _NUMBER

        if aggregate != Aggregate.LAST and holds != _TEXT:
            fails = not rule.low <= key <= rule.high if holds == _NUMBER else holds == _UNCONVERTIBLE
            if fails or (holds == _NOTHING and rule.needs_value):
                tally.dropped += 1
                continue

        at = time[event]
        if aggregate in (Aggregate.SUM.value, Aggregate.MEAN.value):
            tally.total += key
        elif aggregate == Aggregate.MIN:
            tally.total = min(tally.total, key) if tally.events else key
        elif aggregate == Aggregate.MAX:
            tally.total = max(tally.total, key) if tally.events else key
        elif at < tally.first_time or (
            at == tally.first_time and _is_greater(holds, key, tally.first_holds, tally.first_key)
        ):
            tally.first_time = at
            tally.first_holds = holds
            tally.first_key = key
            tally.first_text = word
        if at > tally.last_time or (
            at == tally.last_time and _is_greater(holds, key, tally.last_holds, tally.last_key)
        ):
            tally.last_time = at
            tally.last_holds = holds
            tally.last_key = key
            tally.last_text = word
        tally.events += 1


@inlined
def _is_greater(holds: int, key: float, other_holds: int, other_key: float) -> bool:
    return holds > other_holds or (holds == other_holds and key > other_key)


@borrowing
def _to_ten_figures(value: float) -> float:
    """The value rounded as `Conversion.of` rounds it, so that 98.6 °F is exactly 37 °C."""
    if not 1e-200 < abs(value) < 1e200:
        return value
    digits = 9 - np.floor(np.log10(abs(value)))
    power = 10.0 ** abs(digits)
    return float(np.rint(value * power) / power if digits >= 0 else np.rint(value / power) * power)


@borrowing
def _finish(cell: Any, tally: Any, rule: Any, now: int) -> Status:
    """The status of a whole record's tally. Its value goes in the cell, also if it is outside the limits."""
    aggregate = rule.aggregate
    if aggregate in (Aggregate.COUNT.value, Aggregate.ANY.value):
        cell.number = tally.events if aggregate == Aggregate.COUNT else min(tally.events, 1)
    elif tally.events == 0:
        return Status.ALL_DROPPED if tally.dropped else Status.EMPTY_WINDOW
    elif aggregate == Aggregate.LAST:
        if tally.last_holds < _TEXT:
            return Status.NO_VALUE if tally.last_holds == _NOTHING else Status.UNCONVERTIBLE
        if tally.last_holds == _TEXT:
            cell.text = tally.last_text
        else:
            cell.number = tally.last_key
            if not rule.low <= tally.last_key <= rule.high:
                return Status.OUTSIDE_LIMITS
    elif aggregate == Aggregate.FIRST:
        if tally.first_holds == _TEXT:
            cell.text = tally.first_text
        else:
            cell.number = tally.first_key
    elif aggregate == Aggregate.CHANGE:
        if tally.first_time == tally.last_time:
            return Status.ONE_INSTANT
        cell.number = tally.last_key - tally.first_key
    elif aggregate == Aggregate.HOURS_SINCE:
        if tally.last_time == NO_TIME:
            return Status.UNDATED
        cell.number = (now - tally.last_time) / HOUR
    elif aggregate == Aggregate.MEAN:
        # Rounding must not carry the mean of values at a limit past it.
        cell.number = min(max(tally.total / tally.events, rule.low), rule.high)
    elif aggregate == Aggregate.SUM and tally.dropped:
        return Status.PARTIAL_SUM
    else:
        cell.number = tally.total
    return Status.KNOWN
