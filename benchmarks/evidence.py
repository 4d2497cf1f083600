"""How well an answer's evidence agrees with its number, for held-out patients of each two-class cohort."""

from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np

from bedside import read_cohort
from bedside.data.results import Path as Group
from bedside.data.types import Floats
from bedside.methods import fitting
from bedside.methods.catalogue import parse_method
from bedside.methods.method import Predictor
from bedside.methods.probability import log_odds
from benchmarks.harness import Row, main
from tests.unlimited import answer, rank_unknowns, score

# A fifth of each cohort is held out, and this many of those patients are asked about.
PATIENTS = 200
# For this many of them, half the values are hidden, and each hidden number is tried at this many values.
QUESTIONED = 4
TRIED = 60
FAR = 0.15


def measure(data: Path) -> Iterator[Row]:
    gaps = []
    errors = []
    misses = []
    for path in sorted([*data.glob("cohorts/*.csv"), *data.glob("large/*.csv")]):
        cohort = read_cohort(path, "outcome")
        if len(cohort.class_counts) != 2:
            continue
        random = np.random.default_rng(0)
        held_out, training = np.split(random.permutation(len(cohort)), [len(cohort) // 5])
        predictor = fitting.fit(parse_method("ensemble"), cohort.take(np.sort(training)))
        patients = cohort.values[held_out[:PATIENTS]]
        own = np.array([_gap_and_error(predictor, patient) for patient in patients])
        gaps += own[:, 0].tolist()
        errors += own[:, 1].tolist()
        for patient in patients[:QUESTIONED]:
            misses.append(_miss(predictor, np.where(random.random(len(patient)) < 0.5, np.nan, patient)))
        yield Row(f"{path.stem}: mean gap", 100 * float(np.nanmean(own[:, 0])), unit="points")
    shown = np.array(gaps)[~np.isnan(gaps)]
    yield Row(
        "Mean gap between the first group's observed rate and the risk", 100 * shown.mean(), unit="points"
    )
    yield Row(f"Answers in which it is over {100 * FAR:.0f} points", 100 * (shown > FAR).mean(), unit="%")
    yield Row("Answers that show a group", 100 * len(shown) / len(gaps), f"of {len(gaps):,}", unit="%")
    yield Row("Largest error in the contributions' sum", max(errors), unit="log odds")
    yield Row(
        "Furthest that a usual value falls outside `ask_next`'s range", 100 * max(misses), unit="points"
    )


def _gap_and_error(predictor: Predictor, patient: Floats) -> tuple[float, float]:
    """The gap is NaN if no group is shown."""
    result = answer(predictor, patient)
    event = result["event"]
    gap = np.nan
    risk = result["probabilities"][event]
    for group in cast(list[Group], result["paths"])[:1]:
        gap = abs(group["counts"][event] / sum(group["counts"].values()) - risk)
    return gap, abs(sum(result["contributions"].values()) - log_odds(risk) + log_odds(result["base_rate"]))


def _miss(predictor: Predictor, patient: Floats) -> float:
    """Each question is answered in every way, by scoring a whole patient each time."""
    schema = predictor.cohort.schema
    miss = 0.0
    for question in rank_unknowns(predictor, patient):
        column = schema.columns[question["variable"]]
        variable = schema.variables[column]
        values = np.linspace(*variable.usual, TRIED) if variable.usual else np.arange(len(variable.levels))
        answered = np.tile(patient, (len(values), 1))
        answered[:, column] = values
        risks = score(predictor, answered)[:, schema.outcome.event_index]
        miss = max(miss, question["low"] - risks.min(), risks.max() - question["high"])
    return miss


if __name__ == "__main__":
    main(measure)
