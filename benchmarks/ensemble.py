"""The ensemble's fit beside CatBoost's, and its explained answer beside EBM's."""

import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from bedside import read_cohort
from bedside.data.types import Floats
from bedside.methods import fitting
from bedside.methods.ensemble.method import Ensemble
from bedside.methods.prepare.sampling import held_out_splits
from benchmarks.harness import Row, main, peer, seconds
from tests.unlimited import answer, rank_unknowns, score


def measure(data: Path) -> Iterator[Row]:
    path = data / "cohorts" / "support2.csv"
    method = Ensemble()
    cohort = read_cohort(path, "outcome")
    theirs = peer("boosting", path)
    yield Row(
        "`ensemble`: fit, support2",
        seconds(partial(fitting.fit, method, cohort), 3),
        "CatBoost",
        theirs["fit"],
        1 / 5,
    )

    training, tested = next(held_out_splits(cohort))
    learnt = fitting.learn(method, training)
    predictor = fitting.restore(method, training, learnt)
    patients = tested.values[::6].copy()
    halved = np.where(np.random.default_rng(0).random(patients.shape) < 0.5, np.nan, patients)
    for name, some in {"": patients, ", half unknown": halved}.items():
        each = _median(partial(answer, predictor), some)
        yield Row(
            f"`ensemble`: one explained answer{name}", each, "EBM's `explain_local`", theirs["explain"], 1 / 3
        )
    yield Row(
        "`ensemble`: `ask_next`, half unknown",
        _median(partial(rank_unknowns, predictor), halved),
        "the explained answer",
        each,
        10,
    )
    yield Row(
        "`ensemble`: a patient in a batch", seconds(partial(score, predictor, tested.values), 3) / len(tested)
    )
    yield Row(
        "`ensemble`: restore, and a first answer",
        seconds(lambda: answer(fitting.restore(method, training, learnt), patients[0])),
    )


def _median(work: Callable[[Floats], object], patients: Floats) -> float:
    return statistics.median(seconds(partial(work, patient), 1) for patient in patients)


if __name__ == "__main__":
    main(measure)
