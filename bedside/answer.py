"""Asking a fitted model about checked patients. Every front door, job and fold comes through here."""

from collections.abc import Collection
from math import isnan

from bedside.arrays import Floats
from bedside.cohort import Cohort
from bedside.methods.method import Predictor
from bedside.results import Input, Result


def score(predictor: Predictor, patients: Floats) -> Floats:
    """Probabilities alone, as (patients, classes)."""
    return predictor.probabilities(predictor.cohort.support.confine(patients))


def answer(predictor: Predictor, patient: Floats) -> Result:
    """One patient's probabilities and the evidence for them."""
    cohort = predictor.cohort
    outcome = cohort.schema.outcome
    explanation = predictor.explain(cohort.support.confine(patient[None])[0])
    base_rates = dict(zip(outcome.classes, cohort.base_rates.tolist(), strict=True))
    result: Result = {
        "probabilities": dict(zip(outcome.classes, explanation.probabilities.tolist(), strict=True)),
        "event": outcome.event,
        "interval": explanation.interval,
        "base_rate": base_rates[outcome.event],
        "base_rates": base_rates,
        "inputs": _inputs(cohort, patient, explanation.used),
    }
    result.update(explanation.evidence)  # type: ignore[typeddict-item]
    if predictor.notes:
        result["notes"] = list(predictor.notes)
    return result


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
