"""How a method's costs grow with ten times the rows, or ten times the columns."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from app.tables.cohorts import read_cohort
from benchmarks.harness import Row, seconds
from benchmarks.synthetic import OUTCOME, write_cohort
from models.answer import answer
from models.catalogue import method_spec
from models.cohort import Cohort
from models.method import Method

TALL = (9_000, 30), (90_000, 30), (900_000, 30)
WIDE = (500, 700), (500, 7_000)
_PATIENTS = 200


def growth(methods: Sequence[Method]) -> Iterator[Row]:
    for method in methods:
        for shapes in (TALL, WIDE):
            costs = {f"{rows:,} × {width:,}": _costs(method, _cohort(rows, width)) for rows, width in shapes}
            for small, large in pairwise(costs):
                for work, ours, theirs in zip(("fit", "answer"), costs[large], costs[small], strict=True):
                    yield Row(f"`{method_spec(method)}`: {work}, {large}", ours, small, theirs, 15)


@cache
def _cohort(rows: int, width: int) -> Cohort:
    """With some more rows at the end, to serve as new patients."""
    with tempfile.TemporaryDirectory() as folder:
        path = write_cohort(Path(folder, "cohort.csv"), rows + _PATIENTS, width, omic=width > rows)
        return read_cohort(path, OUTCOME)[0]


def _costs(method: Method, whole: Cohort) -> tuple[float, float]:
    cohort, patients = whole.take(np.arange(len(whole) - _PATIENTS)), whole.values[-_PATIENTS:].copy()
    predictor = method.fit(cohort)
    answer(predictor, patients[0])

    def answer_all() -> None:
        for patient in patients:
            answer(predictor, patient)

    return seconds(partial(method.fit, cohort), 1), seconds(answer_all, 1) / _PATIENTS
