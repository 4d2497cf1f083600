"""Asking a fitted model about checked patients. Every interface, job and fold comes through here.

`smallest_group` is for a server, whose callers may not read the cohort: a level that fewer past patients had
is taken as unknown, since its risk would give away their outcomes.
"""

from collections.abc import Collection
from math import isnan

import numpy as np

from bedside.arrays import Floats
from bedside.cohort import Cohort
from bedside.methods.method import Course, Predictor
from bedside.results import Input, OutcomeName, Result
from bedside.schema import Outcome, TimedOutcome
from bedside.wording import rare_level_text


def score(predictor: Predictor, patients: Floats, smallest_group: int = 1) -> Floats:
    """Probabilities alone, as (patients, classes)."""
    return predictor.probabilities(predictor.cohort.support.confine(patients, smallest_group))


def answer(predictor: Predictor, patient: Floats, smallest_group: int = 1) -> Result:
    """One patient's probabilities and the evidence for them."""
    cohort = predictor.cohort
    outcome = cohort.schema.outcome
    explanation = predictor.explain(cohort.support.confine(patient, smallest_group))
    base_rates = dict(zip(outcome.classes, predictor.base_rates.tolist(), strict=True))
    result: Result = {
        "outcome": outcome_name(outcome),
        "probabilities": dict(zip(outcome.classes, explanation.probabilities.tolist(), strict=True)),
        "event": outcome.event,
        "interval": explanation.interval,
        "base_rate": base_rates[outcome.event],
        "base_rates": base_rates,
        "inputs": _inputs(cohort, patient, explanation.used),
    }
    result.update(explanation.evidence)  # type: ignore[typeddict-item]
    if explanation.course and isinstance(outcome, TimedOutcome):
        _add_course(result, explanation.course, outcome, predictor)
    notes = list(predictor.notes)
    for column in np.flatnonzero(cohort.support.is_rare(patient, smallest_group)).tolist():
        result["inputs"][column] |= {"status": "unused", "rare": True}
        notes.append(rare_level_text(cohort.schema.variables[column].title, smallest_group))
    if notes:
        result["notes"] = notes
    return result


def outcome_name(outcome: Outcome) -> OutcomeName:
    named: OutcomeName = {"name": outcome.name}
    if outcome.label:
        named["label"] = outcome.label
    if outcome.horizon_days:
        named["horizon_days"] = outcome.horizon_days
    if outcome.time_unit:
        named["time_unit"] = outcome.time_unit
    return named


def _add_course(result: Result, course: Course, outcome: TimedOutcome, predictor: Predictor) -> None:
    times = course.times.tolist()
    result["horizon"] = outcome.horizon
    result["risks"] = [
        {
            "horizon": horizon,
            "probabilities": dict(zip(outcome.classes, probabilities, strict=True)),
            "interval": (low, high),
        }
        for horizon, probabilities, (low, high) in zip(
            outcome.horizons, course.probabilities.tolist(), course.intervals.tolist(), strict=True
        )
    ]
    result["curve"] = {"times": times, "risks": course.risks.tolist()}
    if follow_up := predictor.cohort.follow_up:
        observed = follow_up.incidence(course.times)[:, outcome.event_index]
        result["base_curve"] = {"times": times, "risks": observed.tolist()}


def _inputs(cohort: Cohort, patient: Floats, used: Collection[int]) -> list[Input]:
    used = set(used)
    extremes = cohort.support.is_extreme(patient).tolist()
    inputs: list[Input] = []
    for column, (variable, value) in enumerate(zip(cohort.schema.variables, patient.tolist(), strict=True)):
        if isnan(value):
            inputs.append({"variable": variable.name, "status": "unknown"})
            continue
        inputs.append(
            {
                "variable": variable.name,
                "value": variable.levels[int(value)] if variable.levels else value,
                "status": "extreme" if extremes[column] else "used" if column in used else "unused",
            }
        )
    return inputs
