"""Matching an external cohort's outcome to a model's: its classes, its event and its unit of time."""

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


def recode_outcome(model_outcome: Outcome, cohort: Cohort, confirm: bool) -> Cohort:
    """The cohort with a model's outcome: its classes, its event and its horizons."""
    cohort_outcome = cohort.schema.outcome
    times = cohort.times
    if isinstance(model_outcome, TimedOutcome) != isinstance(cohort_outcome, TimedOutcome):
        remedy = "with" if isinstance(model_outcome, TimedOutcome) else "without"
        raise BadInput(
            f"The model was fitted {remedy} follow-up times. Read this cohort {remedy} them too.", "cohort"
        )
    places = class_places(model_outcome, cohort_outcome)
    if not confirm and (differences := _differences(model_outcome, cohort_outcome)):
        raise OutcomeMismatch(
            f"This may be another outcome than the model's: {'; '.join(differences)}. "
            f"If {_event_text(cohort_outcome)} here means the same as "
            f"the model's {_event_text(model_outcome)}, confirm it.",
            "confirm",
        )
    if times is not None and model_outcome.time_unit and cohort_outcome.time_unit:
        times = times * (DAYS_PER_UNIT[cohort_outcome.time_unit] / DAYS_PER_UNIT[model_outcome.time_unit])
    outcome = model_outcome.model_copy(update={"prevalence": cohort_outcome.prevalence})
    schema = cohort.schema.model_copy(update={"outcome": outcome})
    return replace(cohort, schema=schema, outcomes=np.array(places)[cohort.outcomes], times=times)


def class_places(model_outcome: Outcome, cohort_outcome: Outcome) -> list[int]:
    """For each of the cohort's statuses, its place among the model's."""
    namesakes = _namesakes(model_outcome, cohort_outcome)
    if isinstance(model_outcome, TimedOutcome):
        return _timed_places(model_outcome, cohort_outcome, namesakes)
    if len(model_outcome.classes) == len(cohort_outcome.classes) == 2 and not _names_decide(
        model_outcome, cohort_outcome
    ):
        return [
            model_outcome.event_index if name == cohort_outcome.event else 1 - model_outcome.event_index
            for name in cohort_outcome.classes
        ]
    if None in namesakes:
        raise BadInput(
            f"This cohort's classes are {listing(cohort_outcome.classes)}, but the model's are "
            f"{listing(model_outcome.classes)}. Give the outcome the same labels in both.",
            "cohort",
        )
    return [place for place in namesakes if place is not None]


def is_crossed(model_outcome: Outcome, cohort_outcome: Outcome) -> bool:
    """Whether the cohort's event is matched to another class than the model's class of the same name."""
    return _namesakes(model_outcome, cohort_outcome)[cohort_outcome.event_index] not in (
        None,
        class_places(model_outcome, cohort_outcome)[cohort_outcome.event_index],
    )


def matching_note(model_outcome: Outcome, cohort_outcome: Outcome) -> str | None:
    """A note of which class was taken as the model's event, or None if the two write the event alike."""
    places = class_places(model_outcome, cohort_outcome)
    place = places.index(model_outcome.event_index) if model_outcome.event_index in places else None
    if place is None or (
        fold_case(model_outcome.name) == fold_case(cohort_outcome.name)
        and _namesakes(model_outcome, cohort_outcome)[place] == model_outcome.event_index
    ):
        return None
    event = f"{quote(cohort_outcome.name)} = {quote(cohort_outcome.statuses[place])}"
    return f"{event} was taken as the model's {_event_text(model_outcome)}."


def _namesakes(model_outcome: Outcome, cohort_outcome: Outcome) -> list[int | None]:
    """For each of the cohort's statuses, the place of the model's status of that name, or None."""
    return list(map(LevelLookup.of(model_outcome).find, cohort_outcome.statuses))


def _names_decide(model_outcome: Outcome, cohort_outcome: Outcome) -> bool:
    """Whether classes are matched by name, and not event to event.

    `dead` is `dead` whichever class is the event, but 1 or `yes` may be coded either way round.
    """
    if None in _namesakes(model_outcome, cohort_outcome):
        return False
    # An event that nobody stated says nothing against the model's own coding of the same column.
    return not _is_code(cohort_outcome.event) or (
        cohort_outcome.event_basis != "stated"
        and fold_case(model_outcome.name) == fold_case(cohort_outcome.name)
    )


def _is_code(name: str) -> bool:
    return level_key(name) in BOOLEAN_WORDS or not np.isnan(level_number(name))


def _timed_places(
    model_outcome: TimedOutcome, cohort_outcome: Outcome, namesakes: list[int | None]
) -> list[int]:
    """For each of the cohort's statuses, its place among a timed model's.

    Only the event and censoring are measured, so any competing event may stand for another.
    """
    event = cohort_outcome.event_index
    if model_outcome.event_index in namesakes[:-1] and (
        cohort_outcome.event_basis != "stated" or not _is_code(model_outcome.event)
    ):
        event = namesakes.index(model_outcome.event_index)
    competing = [place for place in range(model_outcome.censored_index) if place != model_outcome.event_index]
    if len(cohort_outcome.classes) > 2 and not competing:
        raise BadInput(
            f"This cohort has the events {listing(cohort_outcome.classes[:-1])}, but the model knows only "
            f"{quote(model_outcome.event)}. Code the status in the same way in both.",
            "cohort",
        )
    places = [
        model_outcome.event_index
        if place_in_cohort == event
        else place
        if place in competing
        else competing[0]
        for place_in_cohort, place in enumerate(namesakes[:-1])
    ]
    return [*places, model_outcome.censored_index]


def _differences(model_outcome: Outcome, cohort_outcome: Outcome) -> list[str]:
    """Each sign that the two outcomes may not be the same, as a clause."""
    differences = []
    if model_outcome.label and cohort_outcome.label:
        if fold_case(model_outcome.label) != fold_case(cohort_outcome.label):
            differences.append(
                f"it is labelled {quote(cohort_outcome.label)}, not {quote(model_outcome.label)}"
            )
    elif fold_case(model_outcome.name) != fold_case(cohort_outcome.name):
        differences.append(f"its column is {quote(cohort_outcome.name)}, not {quote(model_outcome.name)}")
    if isinstance(model_outcome, TimedOutcome) and isinstance(cohort_outcome, TimedOutcome):
        if (
            not (model_outcome.time_unit and cohort_outcome.time_unit)
            and min(cohort_outcome.horizons) > _UNIT_RATIO * model_outcome.horizon
        ):
            horizons = f"{number_text(cohort_outcome.horizon)}, not {number_text(model_outcome.horizon)}"
            differences.append(
                f"its horizon is {horizons}, and with no time_unit its times cannot be converted"
            )
        return differences
    if (
        model_outcome.horizon_days
        and cohort_outcome.horizon_days
        and model_outcome.horizon_days != cohort_outcome.horizon_days
    ):
        differences.append(
            f"its horizon is {cohort_outcome.horizon_days:,} days, not {model_outcome.horizon_days:,}"
        )
    if cohort_outcome.event_basis == "rarer" and None in _namesakes(model_outcome, cohort_outcome):
        differences.append(f"{quote(cohort_outcome.event)} is its event only for being the rarer class")
    return differences


def _event_text(outcome: Outcome) -> str:
    return f"{quote(outcome.name)} = {quote(outcome.event)}"
