"""Setting a second cohort's outcome against a model's."""

from dataclasses import replace

import numpy as np

from bedside.data import (
    BOOLEAN_WORDS,
    DAYS_PER_UNIT,
    Cohort,
    LevelLookup,
    Outcome,
    TimedOutcome,
    fold_case,
    level_key,
    level_number,
    listing,
    number_text,
    quote,
)
from bedside.errors import BadInput

# The ratio of a week to a day, less some rounding. Horizons so far apart suggest two units.
_UNIT_RATIO = 6.5


class OutcomeMismatch(BadInput):
    """The cohort may record something other than what the model predicts. `confirm` lifts this."""


def recode_outcome(ours: Outcome, cohort: Cohort, confirm: bool) -> Cohort:
    """The cohort with a model's outcome: its classes, its event and its horizons."""
    theirs = cohort.schema.outcome
    times = cohort.times
    if isinstance(ours, TimedOutcome) != isinstance(theirs, TimedOutcome):
        remedy = "with" if isinstance(ours, TimedOutcome) else "without"
        raise BadInput(
            f"The model was fitted {remedy} follow-up times. Read this cohort {remedy} them too.", "cohort"
        )
    places = class_places(ours, theirs)
    if not confirm and (differences := _differences(ours, theirs)):
        raise OutcomeMismatch(
            f"This may be another outcome than the model's: {'; '.join(differences)}. "
            f"If {_event_text(theirs)} here means the same as the model's {_event_text(ours)}, confirm it.",
            "confirm",
        )
    if times is not None and ours.time_unit and theirs.time_unit:
        times = times * (DAYS_PER_UNIT[theirs.time_unit] / DAYS_PER_UNIT[ours.time_unit])
    outcome = ours.model_copy(update={"prevalence": theirs.prevalence})
    schema = cohort.schema.model_copy(update={"outcome": outcome})
    return replace(cohort, schema=schema, outcomes=np.array(places)[cohort.outcomes], times=times)


def class_places(ours: Outcome, theirs: Outcome) -> list[int]:
    """For each of the cohort's statuses, its place among the model's."""
    named = _by_name(ours, theirs)
    if isinstance(ours, TimedOutcome):
        return _timed_places(ours, theirs, named)
    if len(ours.classes) == len(theirs.classes) == 2 and not _names_decide(ours, theirs):
        return [ours.event_index if name == theirs.event else 1 - ours.event_index for name in theirs.classes]
    if None in named:
        raise BadInput(
            f"This cohort's classes are {listing(theirs.classes)}, but the model's are "
            f"{listing(ours.classes)}. Give the outcome the same labels in both.",
            "cohort",
        )
    return [place for place in named if place is not None]


def is_crossed(ours: Outcome, theirs: Outcome) -> bool:
    """Whether matching the events sets a class against one of another name, though it has a namesake."""
    return _by_name(ours, theirs)[theirs.event_index] not in (
        None,
        class_places(ours, theirs)[theirs.event_index],
    )


def matching_note(ours: Outcome, theirs: Outcome) -> str | None:
    """Said unless the two cohorts write the event alike."""
    places = class_places(ours, theirs)
    place = places.index(ours.event_index) if ours.event_index in places else None
    if place is None or (
        fold_case(ours.name) == fold_case(theirs.name) and _by_name(ours, theirs)[place] == ours.event_index
    ):
        return None
    event = f"{quote(theirs.name)} = {quote(theirs.statuses[place])}"
    return f"{event} was taken as the model's {_event_text(ours)}."


def _by_name(ours: Outcome, theirs: Outcome) -> list[int | None]:
    return list(map(LevelLookup.of(ours).find, theirs.statuses))


def _names_decide(ours: Outcome, theirs: Outcome) -> bool:
    """`dead` is `dead` whichever class is the event, but 1 or `yes` may be coded either way round."""
    if None in _by_name(ours, theirs):
        return False
    # An event that nobody stated says nothing against the model's own coding of the same column.
    return not _is_code(theirs.event) or (
        theirs.event_basis != "stated" and fold_case(ours.name) == fold_case(theirs.name)
    )


def _is_code(name: str) -> bool:
    return level_key(name) in BOOLEAN_WORDS or not np.isnan(level_number(name))


def _timed_places(ours: TimedOutcome, theirs: Outcome, named: list[int | None]) -> list[int]:
    """Only the event and censoring are measured, so one competing event is as good as another."""
    event = theirs.event_index
    if ours.event_index in named[:-1] and (theirs.event_basis != "stated" or not _is_code(ours.event)):
        event = named.index(ours.event_index)
    competing = [place for place in range(ours.censored_index) if place != ours.event_index]
    if len(theirs.classes) > 2 and not competing:
        raise BadInput(
            f"This cohort has the events {listing(theirs.classes[:-1])}, but the model knows only "
            f"{quote(ours.event)}. Code the status in the same way in both.",
            "cohort",
        )
    places = [
        ours.event_index if own == event else place if place in competing else competing[0]
        for own, place in enumerate(named[:-1])
    ]
    return [*places, ours.censored_index]


def _differences(ours: Outcome, theirs: Outcome) -> list[str]:
    differences = []
    if ours.label and theirs.label:
        if fold_case(ours.label) != fold_case(theirs.label):
            differences.append(f"it is labelled {quote(theirs.label)}, not {quote(ours.label)}")
    elif fold_case(ours.name) != fold_case(theirs.name):
        differences.append(f"its column is {quote(theirs.name)}, not {quote(ours.name)}")
    if isinstance(ours, TimedOutcome) and isinstance(theirs, TimedOutcome):
        if not (ours.time_unit and theirs.time_unit) and min(theirs.horizons) > _UNIT_RATIO * ours.horizon:
            horizons = f"{number_text(theirs.horizon)}, not {number_text(ours.horizon)}"
            differences.append(
                f"its horizon is {horizons}, and with no time_unit its times cannot be converted"
            )
        return differences
    if ours.horizon_days and theirs.horizon_days and ours.horizon_days != theirs.horizon_days:
        differences.append(f"its horizon is {theirs.horizon_days:,} days, not {ours.horizon_days:,}")
    if theirs.event_basis == "rarer" and None in _by_name(ours, theirs):
        differences.append(f"{quote(theirs.event)} is its event only for being the rarer class")
    return differences


def _event_text(outcome: Outcome) -> str:
    return f"{quote(outcome.name)} = {quote(outcome.event)}"
