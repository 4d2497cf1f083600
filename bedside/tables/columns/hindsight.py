"""Follow-up times, and the event flags that go with them: all are known only afterwards."""

import re
from collections.abc import Sequence

import numpy as np

from bedside.data import Flags
from bedside.tables.columns.column import GIVE_A_KIND, UNLESS_KNOWN, Column
from bedside.tables.columns.time_signs import EventSides, echoes

_UNIT = r"(time|days?|weeks?|wks?|months?|mos?|mths?|years?|yrs?|duration|length|period)"
_ENDPOINT = r"(os|pfs|dfs|rfs|dss|efs|dmfs|pfi|dfi|ttp|tte|ttr)"
_FOLLOWED = (
    rf"({_ENDPOINT}|fu|f u|fup|follow ?up|surv|(overall "
    r"|(disease|progression|relapse|recurrence|event|metastasis) (free|specific) )?survival)"
)
_ENDING = (
    r"(death|dth|dead|died|event|recur|recurrence|relapse|progression|prog|failure|metastasis|readmission"
    r"|cens|censor|censoring|outcome|end ?point|last (follow ?up|contact|seen|known alive))"
)
_TIME_NAME = re.compile(
    rf"(?!osmo)({_UNIT} (of )?)?{_FOLLOWED}( ?{_UNIT})?( (in )?{_UNIT})?|{_ENDING} ?{_UNIT}( (in )?{_UNIT})?"
    rf"|(t|{_UNIT}) ?(to|until|2)? ?{_ENDING}( .*)?|lenfol"
    rf"|{_UNIT} (from|since) .* (to|until) {_ENDING}|tt{_ENDING}|{_ENDING} free {_UNIT}"
    rf"|(patient|person) {_UNIT}|{_UNIT} (alive|survived|followed|at risk)"
)
# `ptime` and `btime` may be clotting times, and `time` a time of day. Their values decide.
_BARE_TIME_NAME = re.compile(rf"([a-z] ?|obs ?)?time ?\d?( (in )?{_UNIT})?")
# These are follow-up times in a table that has a status.
_STOP_NAME = re.compile(r"t|time|t? ?stop|stop time|exit time")
# Such as `N_Days` or `last_fu_days`: these say only how long, and not of what. Their values decide.
_SPAN_NAME = re.compile(
    rf"(({_UNIT}|{_FOLLOWED}|n|no|of|in|t|p|person|total|last|end|obs|stop|dur|durat|py|aval) ?){{1,4}}"
)
# As in `TIMEMI`, `stroke_time` or `t1`: these need a flag of the same name, or `d1`.
_PAIRED_TIME_NAME = re.compile(
    rf"(?!.*(since|from|before))((t|{_UNIT}) (to|until) (?P<a>.+)|time ?(?P<b>.+)|(?P<c>.+?) ?time"
    r"|t(?P<d>\w))"
)
_DOUBTFUL_NAME = re.compile(
    r"time|days|months|duration|(.* )?(follow ?up|survival|los|length of stay|censor(ed)?)( .*)?"
    r"|(time|days|months|years) (to|until) .*"
)
_STATUS = r"(status|stat|event|flag|ind|indicator|cens|censor|censored|cnsr)"
_FLAG_NAME = re.compile(
    rf"({_FOLLOWED} ?|vital |[a-z] ?)?{_STATUS} ?\d?|{_FOLLOWED}|{_ENDING}( {_STATUS})?"
    r"|delta ?\d?|relapsed|recurred|progressed"
)
# These are as often found at diagnosis, so they are events only if a time goes with them.
_MAY_BE_BASELINE = re.compile(r"metastasis|failure|readmission|[tnm] ?(status|stat)")
_BARE_STATUS_NAME = re.compile(rf"{_STATUS}|delta")
# A flag may tell a few kinds of event apart.
_MAX_STATUSES = 4
_MAX_JUDGED = 500


def leave_out_follow_up(
    columns: Sequence[Column], outcome: Column, clock: Column | None, is_event: Flags
) -> Column | None:
    """Gives the column that seems to be the outcome's own follow-up time. `clock` is the stated one."""
    numbers = [column for column in columns if "number" in (column.kind, column.spare)]
    # Among thousands of genes, some pass for a time by chance.
    judged = numbers if len(numbers) <= _MAX_JUDGED else []
    sides = EventSides(is_event)
    suspects = {each.name: each for each in judged if sides.ends_at_event(each)}
    has_status = any(_BARE_STATUS_NAME.fullmatch(column.words) for column in (outcome, *columns))
    times = [each for each in numbers if _is_time(each) or (has_status and _STOP_NAME.fullmatch(each.words))]
    times += [
        each for each in suspects.values() if _SPAN_NAME.fullmatch(each.words) or sides.runs_to_the_end(each)
    ]
    paired = [(column, stem) for column in numbers if (stem := _stem(column))]
    if times or paired or clock:
        flags = [column for column in columns if _is_flag(column)]
        named = {_flag_stem(flag): flag for flag in (*flags, outcome)}
        pairs = [
            (time, named[stem]) for time, stem in paired if stem in named and _ends_early(time, named[stem])
        ]
        whole = [*times, clock] if clock else list(times)
        times += [time for time, _ in paired if _is_within(time, whole)]
        times += [time for time, _ in pairs]
        whole += [time for time, _ in pairs]
        times += [each for each in judged if _starts_near_zero(each) and any(echoes(each, t) for t in whole)]
        times = list({time.name: time for time in times}.values())
        for flag in flags if times or clock else ():
            _judge_flag(flag, times, clock, is_paired=any(flag is own for _, own in pairs))
    for time in times:
        _leave_out(time, "It looks like a follow-up time, which is known only afterwards.")
    for column in numbers:
        if column.kind != "number":
            continue
        if _DOUBTFUL_NAME.fullmatch(column.words) or _is_named_as_time(column):
            column.note("follow_up", f"is named like a follow-up time. {UNLESS_KNOWN}")
        elif column.name in suspects:
            sign = "starts near zero and is lower where the event happened, as a follow-up time is"
            column.note("follow_up", f"{sign}. {UNLESS_KNOWN}")
    # A time to death is the longest, so it is the best guess where no name settles it.
    return max(times, key=lambda time: (_shares_a_name(time, outcome), np.nanmean(time.values)), default=None)


def _judge_flag(flag: Column, times: Sequence[Column], clock: Column | None, is_paired: bool) -> None:
    is_named = bool(_FLAG_NAME.fullmatch(flag.words))
    if is_named and _MAY_BE_BASELINE.fullmatch(flag.words):
        is_named = any(flag.words[:4] in time.words for time in times)
        if flag.kind != "ignored":
            flag.note("follow_up", f"is named like an event seen during follow-up. {UNLESS_KNOWN}")
    if is_named or is_paired or _splits(flag, times, clock):
        _leave_out(flag, "It looks like an event seen during follow-up, which is known only afterwards.")


def _leave_out(column: Column, reason: str) -> None:
    if column.entry.kind is None and column.kind != "ignored":
        column.ignore(f"{reason} {GIVE_A_KIND}", "follow_up")


def _is_named_as_time(column: Column) -> bool:
    return bool(_TIME_NAME.fullmatch(column.words))


def _is_time(column: Column) -> bool:
    assert column.range
    if _is_named_as_time(column):
        # `OS` is also the left eye, `fu` a drug, and a `survival` under 1 somebody's estimate.
        return column.range[1] > 1 and (len(column.words) > 3 or _starts_near_zero(column))
    return (
        bool(_BARE_TIME_NAME.fullmatch(column.words)) and _starts_near_zero(column) and not _is_clock(column)
    )


def _starts_near_zero(column: Column) -> bool:
    """Some patient is always lost or has the event early, whereas no blood clots at once."""
    return bool(column.range and 0 <= column.range[0] < 0.3 * np.nanmedian(column.values))


def _is_within(time: Column, wholes: Sequence[Column]) -> bool:
    # `T4` is a hormone, unless a flag pairs with it.
    return len(time.words) > 2 and any(_lies_within(time, whole) for whole in wholes)


def _lies_within(time: Column, whole: Column) -> bool:
    """The time to some other event is never longer than the follow-up, and is on the same scale."""
    if not (time.range and whole.range and time.range[1] > 0.2 * whole.range[1] and _starts_near_zero(time)):
        return False
    longer = (time.values > whole.values).sum()
    shorter = (time.values <= whole.values).sum()
    return bool(shorter >= 30 and longer <= 0.005 * shorter)


def _is_clock(column: Column) -> bool:
    """Hours of the day, or times such as 2359."""
    known = column.values[~np.isnan(column.values)]
    return bool(known.max() == 23 and known.min() == 0) or bool(
        1200 < known.max() < 2400 and (known % 100 < 60).all()
    )


def _is_flag(column: Column) -> bool:
    if "number" in (column.kind, column.spare):
        assert column.range
        low, high = column.range
        return low in (0, 1) and high in range(2, _MAX_STATUSES) and not np.nansum(column.values % 1)
    return 0 < len(column.levels) <= _MAX_STATUSES


def _stem(time: Column) -> str | None:
    match = _PAIRED_TIME_NAME.fullmatch(time.words)
    if match and match["d"]:
        return f"d{match['d']}" if _starts_near_zero(time) else None
    return match and (match["a"] or match["b"] or match["c"]).replace(" ", "")


def _flag_stem(flag: Column) -> str:
    return re.sub(rf"(?<=.) ?{_STATUS}$", "", flag.words).replace(" ", "")


def _shares_a_name(time: Column, outcome: Column) -> bool:
    stem = _stem(time) or re.sub(rf" ?{_UNIT}$", "", time.words)
    own = _flag_stem(outcome)
    return own.startswith(stem) or stem.startswith(own)


def _ends_early(time: Column, flag: Column) -> bool:
    """Patients with no event have a time too, and a longer one. A time to antibiotics has none for them."""
    if len(flag.levels) != 2:
        return False
    sides = [time.values[(flag.values == side) & (time.values > 0)] for side in (0, 1)]
    if min(len(cells) / max(1, (flag.values == side).sum()) for side, cells in enumerate(sides)) < 0.5:
        return False
    medians = sorted(float(np.median(cells)) for cells in sides)
    return medians[0] < 0.85 * medians[1]


def _splits(flag: Column, times: Sequence[Column], clock: Column | None) -> bool:
    """Whatever its name, a flag of an earlier event says in which rows one time ends before another."""
    if len(flag.levels) != 2:
        return False
    known = [*times, clock] if clock else times
    is_second = flag.values == 1
    for earlier in times:
        for later in known:
            before = earlier.values < later.values
            same = earlier.values == later.values
            are_nested = min(before.sum(), same.sum()) >= 10 and (before | same).mean() > 0.9
            if are_nested and abs(is_second[before].mean() - is_second[same].mean()) > 0.8:
                return True
    return False
