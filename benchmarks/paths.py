"""The decision path's search, beside one pyAgrum posterior."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bedside import read_cohort
from bedside.methods import fit
from bedside.methods.catalogue import parse_method
from bedside.methods.prepare.sampling import held_out_splits
from benchmarks.agrum import agrum_seconds
from benchmarks.harness import Row, main, seconds
from tests.unlimited import answer, score


def measure(data: Path) -> Iterator[Row]:
    cohort = read_cohort(data / "cohorts" / "support2.csv", "outcome")
    posterior = agrum_seconds(cohort).posterior
    training, tested = next(held_out_splits(cohort))
    for spec in ("path", "path:criterion=gain", "path:criterion=auc", "path:estimate=paper"):
        predictor = fit(parse_method(spec), training)
        each = seconds(partial(score, predictor, tested.values)) / len(tested)
        yield Row(
            f"`{spec}`: a patient in a batch, support2", each, "pyAgrum: a posterior", posterior, 1 / 20
        )
    method = parse_method("path")
    predictor = fit(method, training)
    patients = tested.values.copy()
    each = seconds(lambda: sum(len(answer(predictor, patient)) for patient in patients), 1) / len(tested)
    yield Row("`path`: one explained answer, support2", each)


if __name__ == "__main__":
    main(measure)
