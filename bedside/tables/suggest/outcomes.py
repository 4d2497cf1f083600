"""Which class is the event, and which statuses mean that there was none."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import sqrt

import numpy as np
from pydantic import JsonValue

from bedside.data import (
    EVENT_FREE,
    Choice,
    EventBasis,
    LevelLookup,
    Question,
    Unsettled,
    level_key,
    listing,
    mentions,
    pattern_for,
    quote,
    reads_as,
    without_accents,
)
from bedside.errors import BadInput
from bedside.tables import limits
from bedside.tables.cohort_reading import CohortReading
from bedside.tables.plan import OutcomePlan
from bedside.tables.suggest.measures import ranking
from bedside.tables.values.column import Column, finding

# The share of 1s from which a flag of unknown name may well mark those who did well.
_MOSTLY = 0.6
# The chance that an event comes later than a censoring, from which a flag is asked about, and refused.
_LATE_EVENTS = 0.6
_VERY_LATE_EVENTS = 0.75
# Each mix of up to this many unclear statuses is offered as a choice.
_MAX_MIXED = 3
_MEANS_CENSORED = 'means "no event when last seen"'


def suggest_outcome(status: Column, clock: Column | None, reading: CohortReading) -> OutcomePlan:
    """The event and any censored statuses, with the questions that they leave open."""
    said = reading.dictionary.outcome
    named = reading.event or said.event
    event = _find_class(status, named, "event") if named else None
    censored: tuple[str, ...] = ()
    questions = []
    if clock:
        censored, question = _censoring(status, clock, event, reading)
        questions += [question] if question else []
    sizes = np.bincount(status.values.astype(np.int64), minlength=len(status.levels)).tolist()
    counts = {level: size for level, size in zip(status.levels, sizes, strict=True) if level not in censored}
    if len(counts) < (1 if clock else 2):
        raise BadInput(
            f"The outcome {quote(status.name)} has only one class. A cohort needs patients of at least two, "
            "and a blank outcome counts as unknown.",
            "outcome",
        )
    if event in censored:
        raise BadInput(f"{quote(event)} cannot be both the event and the censored class.", "event")
    if clock and EVENT_FREE in counts:
        raise BadInput(
            f"An event cannot be called {quote(EVENT_FREE)}. Is that the censored class?", "censored"
        )

    basis: EventBasis = "stated"
    doubt = None
    if event is None or (said.unsure and not reading.event):
        guess, basis, doubt = _guess_event(status, counts, is_timed=clock is not None)
        if event and (event != guess or not doubt):
            doubt = 'the dictionary says so, but is marked "unsure"'
        event = event or guess
    may_be_differential = clock is None and len(counts) > 2
    if doubt and not (may_be_differential and said.differential and not named):
        message = (
            f"{quote(status.name)} = {quote(event)} was taken as the event, because {doubt}. "
            "State the event: the class whose risk is wanted."
        )
        classes = sorted(counts, key=lambda level: level != event)
        choices = [Choice(label=f"The event is {quote(each)}", states={"event": each}) for each in classes]
        if may_be_differential:
            message += ' If each answer should be about the likeliest, set "differential" under "outcome".'
            likeliest: JsonValue = {"outcome": {"differential": True, "event": None, "unsure": None}}
            choices.append(Choice(label="None: show the likeliest class", states={"dictionary": likeliest}))
        questions.insert(0, Question(kind="event", variable=status.name, message=message, choices=choices))
    findings = [
        finding(status.name, "follow_up", f"= {quote(level)} counts as a competing event. Is it censored?")
        for level in counts
        if clock and reads_as("lost", _words(level))
    ]
    return OutcomePlan(event, basis, censored, tuple(findings), tuple(questions))


def _find_class(status: Column, asked: str, role: str) -> str:
    """The class that the user named in the field `role`."""
    position = LevelLookup(status.levels, status.aliases, status.exact).find(asked)
    if position is None:
        raise BadInput(
            f"The {'event' if role == 'event' else f'{role} class'} {quote(asked)} is not a class of "
            f"{quote(status.name)}. Use one of {listing(status.levels, limits.MAX_CLASSES)}.",
            role,
        )
    return status.levels[position]


def _words(level: str) -> str:
    """A class's words without any code: `1:DECEASED` is `deceased`."""
    return re.sub(r"^\d+( ?[-:=,.)_] ?| )(?=[^\W\d])", "", without_accents(level_key(level))).replace(
        "_", " "
    )


def _harm(words: str) -> int:
    """Above zero if the words read as positive or harmful, and below if they read as the lack of that."""
    if reads_as("yes", words) or reads_as("no", words):
        return 2 if reads_as("yes", words) else -2
    before, *denied = pattern_for("not").split(words, maxsplit=1)
    if free := re.match(r"(.*)free\b", words):
        before = ""
        denied = [free[1]]
    if not denied or mentions("death", before):
        return _plain_harm(before)
    return -_plain_harm(denied[0]) or -1


def _plain_harm(words: str) -> int:
    if mentions("death", words):
        return 3
    return -2 if mentions("well", words) else 2 if mentions("harm", words) else 0


def _harms(levels: Sequence[str]) -> dict[str, int]:
    harms = {level: _harm(_words(level)) for level in levels}
    if not any(reads_as("no", _words(level)) for level in levels):
        # With no `no` beside it, `SI` or `T` is an abbreviation.
        harms |= {level: 0 for level in levels if len(level) <= 2 and level.isalpha()}
    if len(levels) != 2:
        return harms
    for level, other in (levels, levels[::-1]):
        if re.fullmatch(rf"(no|not|non|un)[- ]?{re.escape(_words(level))}", _words(other)):
            return {level: harms[level] or 1, other: -harms[level] or -1}
    if set(harms.values()) == {-2}:
        # Both read as well, but `alive with disease` is the worse for the rest of it.
        return {level: max(0, _harm(pattern_for("well").sub("", _words(level)))) for level in levels}
    return harms


def _flag_levels(status: Column) -> tuple[str, str] | None:
    """The levels for no and for yes, if the column says nothing more than that."""
    sides = {}
    for level in status.levels:
        words = _words(level)
        if words in ("0", "1") or reads_as("no", words) or reads_as("yes", words):
            sides[words == "1" or reads_as("yes", words)] = level
    return (sides[False], sides[True]) if len(sides) == len(status.levels) == 2 else None


def _name_harm(status: Column) -> int:
    """The harm of a flag's name or label: what its yes stands for."""
    if status.is_named("censoring flag"):
        return -2
    # `survival_status` is named after the endpoint, and not after its good side.
    harms = (
        _harm(words) for words in status.words if not reads_as("yes", words) and not reads_as("no", words)
    )
    is_endpoint = any(mentions("survival status", words) for words in status.words)
    return 0 if is_endpoint else next(filter(None, harms), 0)


def _guess_event(
    status: Column, counts: Mapping[str, int], is_timed: bool
) -> tuple[str, EventBasis, str | None]:
    """The event, its basis, and the reason if it is unsure. `counts` has the classes that could be it."""
    if len(counts) == 1:
        return next(iter(counts)), "harmful", None
    if flag := _flag_levels(status):
        no, yes = flag
        harm = _name_harm(status)
        if harm < -1:
            return no, "harmful", f"{quote(yes)} seems to mark those who did well"
        rows = counts[no] + counts[yes]
        is_common = counts[yes] > _MOSTLY * rows and counts[yes] - counts[no] > 3 * sqrt(rows)
        is_named = harm > 0 or any(mentions("harm", words) for words in status.words)
        doubt = "it usually is, but here most patients have it" if is_common and not is_named else None
        return yes, "harmful", doubt
    harms = _harms(list(counts))
    worst = [level for level in counts if harms[level] == max(harms.values())]
    if len(worst) == 1 and harms[worst[0]] > 0:
        return worst[0], "harmful", None
    if len(worst) == 1 and len(counts) == 2:
        other = _words(next(level for level in counts if level not in worst))
        is_plain = reads_as("well", other) or reads_as("no", other) or pattern_for("not").match(other)
        return worst[0], "harmful", None if is_plain else "the other class reads as better"
    coded = {
        level_key(code): name for code, name in (status.aliases | {each: each for each in counts}).items()
    }
    if "0" in coded and coded.get("1") in counts and coded["0"] != coded["1"]:
        return coded["1"], "rarer", "it is the first after 0"
    if is_timed and "1" in counts:
        return "1", "rarer", "it is the first event"
    return min(worst, key=counts.__getitem__), "rarer", "it is the rarest class"


def _censoring(
    status: Column, clock: Column, event: str | None, reading: CohortReading
) -> tuple[tuple[str, ...], Question | None]:
    """The censored statuses, and the question if they are unsure."""
    said = reading.dictionary.outcome
    if named := reading.censored_statuses or said.censored:
        stated = tuple(dict.fromkeys(_find_class(status, each, "censored") for each in named))
        if reading.censored_statuses or not said.unsure:
            return stated, None
        unclear = [level for level in status.levels if level != event and not _is_plain(level)]
        return stated, _status_question(status, stated, unclear)
    if flag := _flag_levels(status):
        return _flag_censoring(status, clock, flag, event)

    words = {level: _words(level) for level in status.levels}
    plain = [level for level in words if reads_as("censored", words[level])]
    plain += [level for level in words if reads_as("lost", words[level])]
    plain = plain or [
        level for code, level in status.aliases.items() if code == "0" and _harm(words[level]) <= 0
    ]
    rest = [level for level in words if level not in plain]
    if not plain and all(_harm(words[level]) > 0 for level in rest):
        # Every patient was followed until an event.
        return ("censored",), None
    if not plain or (len(plain) == 1 and words[plain[0]] == "0" and _name_harm(status) < -1):
        raise _censoring_refusal(status, "")
    unclear = [level for level in rest if level != event and not _is_plain(level)]
    if len(rest) < 2 or not unclear:
        return tuple(plain), None
    # As a competing event, a patient who merely left would lower every risk.
    left = [level for level in unclear if mentions("left", words[level])]
    if len(unclear) == len(rest) and not left:
        # The question on which of these is the event says enough.
        return tuple(plain), None
    censored = (*plain, *left[: len(rest) - 1])
    return censored, _status_question(status, censored, unclear)


def _is_plain(level: str) -> bool:
    """Whether a status plainly is an event, or plainly is censored."""
    words = _words(level)
    return _harm(words) > 0 or any(reads_as(meaning, words) for meaning in ("competing", "censored", "lost"))


def _flag_censoring(
    status: Column, clock: Column, flag: tuple[str, str], event: str | None
) -> tuple[tuple[str, ...], Question | None]:
    no, yes = flag
    if event:
        return (no if event == yes else yes,), None
    harm = _name_harm(status)
    if harm < -1:
        raise _censoring_refusal(status, " Under such a name, either may be.")
    later = ranking(clock.values, status.values == status.levels.index(yes))
    if harm > 0 or later.auc < _LATE_EVENTS or later.z < 2:
        return (no,), None
    sign = f"Those with {quote(yes)} were followed for longer, as censored patients usually are."
    if later.auc >= _VERY_LATE_EVENTS and later.z >= 3:
        raise _censoring_refusal(status, f" {sign}")
    message = (
        f"{quote(status.name)} = {quote(no)} was taken as censored, and {quote(yes)} as the event. {sign} "
        f"State the censored class, which {_MEANS_CENSORED}."
    )
    return (no,), Question(
        kind="censored", variable=status.name, message=message, choices=_one_censored(flag)
    )


def _one_censored(levels: Sequence[str]) -> list[Choice]:
    return [Choice(label=f"{quote(level)} {_MEANS_CENSORED}", states={"censored": level}) for level in levels]


def _censoring_refusal(status: Column, why: str) -> Unsettled:
    message = (
        f"Give the censored class of {quote(status.name)}, which {_MEANS_CENSORED}: "
        f"{'one or more' if len(status.levels) > 2 else 'one'} of "
        f"{listing(status.levels, limits.MAX_CLASSES)}.{why}"
    )
    choices = _one_censored(status.levels)
    if len(status.levels) > 2:
        # Whatever is not chosen will compete as an event, with no further question.
        harmless = [level for level in status.levels if level.isdigit() or _harm(_words(level)) <= 0]
        mixes = dict.fromkeys([*_mixes(harmless), *combinations(status.levels, 1)])
        choices = [_censoring_choice(status, mix) for mix in mixes if len(mix) < len(status.levels)]
    return Unsettled(
        Question(kind="censored", variable=status.name, message=message, choices=choices), "censored"
    )


def _status_question(status: Column, censored: Sequence[str], unclear: Sequence[str]) -> Question:
    """The question whether some statuses are censored or are events."""
    events = [level for level in status.levels if level not in censored]
    message = (
        f"In {quote(status.name)}, Bedside took {listing(censored)} as censored, and {listing(events)} as "
        f"{'an event' if len(events) == 1 else 'events that compete'}. "
        f"State the censored classes: each that {_MEANS_CENSORED}."
    )
    choices = [_censoring_choice(status, censored)]
    for mix in _mixes(unclear):
        kept = [level for level in censored if level not in mix]
        changed = [*kept, *(level for level in mix if level not in censored)]
        if 0 < len(changed) < len(status.levels):
            choices.append(_censoring_choice(status, changed))
    return Question(kind="censored", variable=status.name, message=message, choices=choices)


def _mixes(levels: Sequence[str]) -> list[tuple[str, ...]]:
    """Each set of one or more of the levels. Of many levels: each alone, and all together."""
    count = len(levels)
    sizes = range(1, count + 1) if count <= _MAX_MIXED else (1, count)
    return [mix for size in sizes for mix in combinations(levels, size)]


def _censoring_choice(status: Column, censored: Sequence[str]) -> Choice:
    events = listing([level for level in status.levels if level not in censored], limits.MAX_CLASSES)
    label = f"Censored: {listing(censored, limits.MAX_CLASSES)}. Events: {events}"
    return Choice(label=label, states={"censored": [*censored]})
