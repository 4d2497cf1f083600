"""The decision path's search, beside one pyAgrum posterior."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bedside import read_cohort
from bedside.data import Floats
from bedside.methods import Predictor, fit
from bedside.methods.catalogue import parse_method
from bedside.methods.prepare.sampling import held_out_splits
from benchmarks.agrum import agrum_seconds
from benchmarks.harness import Row, main, seconds
from tests.unlimited import answer, score


def measure(data: Path) -> Iterator[Row]:
    cohort = read_cohort(data / "cohorts" / "support2.csv", "outcome")
    posterior = agrum_seconds(cohort).posterior
    training, tested = next(held_out_splits(cohort))
    for spec in ("path:criterion=bayes", "path:criterion=gain", "path:criterion=auc", "path:estimate=paper"):
        predictor = fit(parse_method(spec), training)
        each = seconds(partial(score, predictor, tested.values)) / len(tested)
        yield Row(
            f"`{spec}`: a patient in a batch, support2", each, "pyAgrum: a posterior", posterior, 1 / 20
        )
    patients = tested.values.copy()
    default = _answer_seconds(fit(parse_method("ensemble"), training), patients)
    for spec in ("path:criterion=bayes", "path", "rules"):
        each = _answer_seconds(fit(parse_method(spec), training), patients)
        yield Row(f"`{spec}`: one explained answer, support2", each, "`ensemble`", default, 1)


def _answer_seconds(predictor: Predictor, patients: Floats) -> float:
    return seconds(lambda: sum(len(answer(predictor, patient)) for patient in patients), 3) / len(patients)


if __name__ == "__main__":
    main(measure)
