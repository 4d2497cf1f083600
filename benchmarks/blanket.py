"""The blanket method beside pyAgrum, by CPU time. Each run asks a freshly loaded model about unseen patients.

If the folder has rhc.csv, that is timed too: SurvSet's `rhc`, without `pid` and `time`, and with `event`
renamed `outcome`.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bedside import read_cohort
from bedside.data.cohort import Cohort
from bedside.data.schema import Schema, Variable
from bedside.data.types import Floats
from bedside.methods import fitting
from bedside.methods.blanket.method import MarkovBlanket, complete_states
from benchmarks.agrum import agrum_seconds
from benchmarks.harness import Row, main
from benchmarks.synthetic import write_cohort
from tests.unlimited import answer, score

_FITTED = MarkovBlanket()
_GLOBAL = MarkovBlanket(estimate="paper")
_LOCAL = MarkovBlanket(structure="local")
_POSTERIOR = "pyAgrum: one posterior"


def measure(data: Path) -> Iterator[Row]:
    if (data / "rhc.csv").exists():
        yield from _on_rhc(data / "rhc.csv")
    training, recorded = _split(data / "cohorts" / "support2.csv")
    agrum = agrum_seconds(training)
    discrete = _discretised(training)
    for method in (_FITTED, _GLOBAL, _LOCAL):
        answer(fitting.fit(method, training), recorded[0])
    fit = _own_cpu_seconds(lambda: fitting.fit(_GLOBAL, discrete))
    yield Row("`estimate=paper` fit on discretised rows", fit, "pyAgrum: K2 hill climbing", agrum.fit, 1)
    for method in (_FITTED, _GLOBAL):
        yield Row(
            f"`estimate={method.estimate}` fit", _own_cpu_seconds(partial(fitting.fit, method, training))
        )
    blanked = np.random.default_rng(1).random(recorded.shape) < 0.5
    groups = {
        "complete patient": (_completed(recorded), 3),
        "patient with the cohort's own gaps": (recorded, 15),
        "patient with a random half unknown": (np.where(blanked, np.nan, recorded), 15),
    }
    for who, (patients, must) in groups.items():
        each = _per_patient(_GLOBAL, training, patients)
        yield Row(f"`estimate=paper` search, per {who}", each, _POSTERIOR, agrum.posterior, must)
        yield Row("the same, local structure", _per_patient(_LOCAL, training, patients), "global", each, 10)
        yield Row(
            "the same, fitted", _per_patient(_FITTED, training, patients), _POSTERIOR, agrum.posterior, 10
        )
    predictor = fitting.fit(_FITTED, training)
    explained = _own_cpu_seconds(lambda: [answer(predictor, patient) for patient in recorded])
    yield Row("`blanket` answer, listing every structure", explained / len(recorded))
    yield from _through_the_command_line()


def _on_rhc(path: Path) -> Iterator[Row]:
    """A wide cohort, in which the paper's search finds some 180 structures for each patient."""
    training, recorded = _split(path)
    posterior = agrum_seconds(training).posterior
    for method, must in (_GLOBAL, 3), (_FITTED, 10):
        for who, patients in ("complete", _completed(recorded)), ("as recorded", recorded):
            each = _per_patient(method, training, patients)
            yield Row(
                f"rhc: `estimate={method.estimate}` search, patient {who}", each, _POSTERIOR, posterior, must
            )


def _split(path: Path) -> tuple[Cohort, Floats]:
    """A cohort less 1,000 of its patients, and those patients."""
    cohort = read_cohort(path, "outcome")
    order = np.random.default_rng(0).permutation(len(cohort))
    return cohort.take(order[1000:]), np.ascontiguousarray(cohort.values[order[:1000]])


def _own_cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    return statistics.median(timeit.repeat(work, timer=time.process_time, repeat=repeats, number=1))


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
        return _own_cpu_seconds(lambda: score(predictor, patients), repeats=1)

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
