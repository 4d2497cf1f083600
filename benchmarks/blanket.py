"""The blanket method beside pyAgrum. Each run asks a freshly loaded model about unseen patients."""

import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bedside import read_cohort
from bedside.data.cohort import Cohort
from bedside.data.schema import Schema, Variable
from bedside.data.types import Floats
from bedside.methods import fitting
from bedside.methods.blanket.method import MarkovBlanket, complete_states
from benchmarks.agrum import agrum_seconds
from benchmarks.harness import Row, main, seconds
from benchmarks.synthetic import write_cohort
from tests.unlimited import answer, score

_GLOBAL = MarkovBlanket()
_LOCAL = MarkovBlanket(structure="local")
_POSTERIOR = "pyAgrum: one posterior"


def measure(data: Path) -> Iterator[Row]:
    cohort = read_cohort(data / "cohorts" / "support2.csv", "outcome")
    order = np.random.default_rng(0).permutation(len(cohort))
    training = cohort.take(order[1000:])
    recorded = np.ascontiguousarray(cohort.values[order[:1000]])
    agrum = agrum_seconds(training)
    discrete = _discretised(training)
    for method in (_GLOBAL, _LOCAL):
        answer(fitting.fit(method, training), recorded[0])
    fit = seconds(lambda: fitting.fit(_GLOBAL, discrete))
    yield Row("`blanket` fit on discretised rows", fit, "pyAgrum: K2 hill climbing", agrum.fit, 1)
    yield Row(
        "`blanket` fit, with discretisation and imputation", seconds(lambda: fitting.fit(_GLOBAL, training))
    )
    blanked = np.random.default_rng(1).random(recorded.shape) < 0.5
    groups = {
        "complete patient": (_completed(recorded), 3),
        "patient with the cohort's own gaps": (recorded, 15),
        "patient with a random half unknown": (np.where(blanked, np.nan, recorded), 15),
    }
    for who, (patients, must) in groups.items():
        each = _per_patient(_GLOBAL, training, patients)
        yield Row(f"`blanket` search, per {who}", each, _POSTERIOR, agrum.posterior, must)
        yield Row("the same, local structure", _per_patient(_LOCAL, training, patients), "global", each, 10)
    predictor = fitting.fit(_GLOBAL, training)
    explained = seconds(lambda: sum(1 for patient in recorded if answer(predictor, patient)), repeats=1)
    yield Row("`blanket` answer, listing every structure", explained / len(recorded))
    yield from _through_the_command_line()


def _through_the_command_line(patients: int = 10_000) -> Iterator[Row]:
    """The CPU time that each further patient adds to `bedside predict`, on 50 made-up variables."""
    with tempfile.TemporaryDirectory() as folder:
        cohort = write_cohort(Path(folder, "cohort.csv"), 9000, 50)
        files = [write_cohort(Path(folder, f"{rows}.csv"), rows, 50, seed=1) for rows in (1, patients + 1)]
        posterior = agrum_seconds(read_cohort(cohort, "outcome")).posterior
        for form in ("csv", "json"):
            options = [
                "--outcome=outcome",
                "--method=blanket",
                "--accept-extremes",
                "--workers=1",
                f"--format={form}",
            ]
            one, many = (_cpu_seconds("predict", cohort, *options, "--patients", file) for file in files)
            yield Row(
                f"`bedside predict --format {form}`, per patient",
                (many - one) / patients,
                _POSTERIOR,
                posterior,
                3,
            )


def _cpu_seconds(*arguments: object) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "app", *map(str, arguments)], capture_output=True, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def _per_patient(method: MarkovBlanket, training: Cohort, patients: Floats) -> float:
    learnt = fitting.learn(method, training)

    def cold_run() -> float:
        predictor = fitting.restore(method, training, learnt)
        return seconds(lambda: score(predictor, patients), repeats=1)

    return statistics.median(cold_run() for _ in range(3)) / len(patients)


def _completed(patients: Floats) -> Floats:
    """Each blank takes another patient's value."""
    random = np.random.default_rng(2)
    completed = patients.copy()
    for cells in completed.T:
        blank = np.isnan(cells)
        cells[blank] = random.choice(cells[~blank], blank.sum())
    return completed


def _discretised(cohort: Cohort) -> Cohort:
    """The rows that pyAgrum gets: complete, with every variable a category."""
    bins = _GLOBAL.bins(cohort)
    variables = tuple(
        Variable(name=name, kind="category", levels=tuple(map(str, range(arity))))
        for name, arity in zip(bins.names, bins.arities, strict=True)
    )
    values = np.asfortranarray(complete_states(cohort, bins, seed=0), np.float64)
    return Cohort(
        Schema(outcome=cohort.schema.outcome, variables=variables), values, cohort.outcomes, cohort.positions
    )


if __name__ == "__main__":
    main(measure)
