"""A fitted model at work on a file of patients, a chunk at a time, in this process or in others."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

from pydantic_core import to_json

from app.cli.terminal import with_progress
from bedside.answer import answer, score
from bedside.arrays import Floats
from bedside.cohort import Cohort
from bedside.methods.method import Method, Predictor
from bedside.parallel import spread
from bedside.questions import ask_next
from bedside.results import Result
from bedside.tables.patients import PatientFile

Done = TypeVar("Done")

# Enough chunks that the first two, which show the pace, are a small part of the work.
_CHUNKS = 100
_FEWEST_IN_A_CHUNK = 8


class Scoring:
    def __init__(self, method: Method, cohort: Cohort, file: PatientFile, asks_next: bool) -> None:
        self.cohort, self.asks_next = cohort, asks_next
        self._method, self._learnt = method, method.learn(cohort)
        self._patients, self._errors = file.values, file.errors

    @cached_property
    def predictor(self) -> Predictor:
        return self._method.restore(self.cohort, self._learnt)

    def __getstate__(self) -> dict[str, Any]:
        """A predictor does not pickle. A worker that is not forked restores its own."""
        return {name: value for name, value in vars(self).items() if name != "predictor"}

    def probabilities(self, rows: slice) -> Floats:
        return score(self.predictor, self._patients[rows])

    def results(self, rows: slice) -> list[Result | str]:
        """Each patient's result, or why the row was refused."""
        pairs = zip(self._errors[rows], self._patients[rows], strict=True)
        return [error or self._result(patient) for error, patient in pairs]

    def json_lines(self, rows: slice) -> list[bytes]:
        return [
            to_json({"probabilities": None, "error": one} if isinstance(one, str) else one)
            for one in self.results(rows)
        ]

    def _result(self, patient: Floats) -> Result:
        result = answer(self.predictor, patient)
        if self.asks_next:
            result["ask_next"] = ask_next(self.predictor, patient)
        return result


def in_chunks(
    work: Callable[[slice], Done], rows: int, most: int, workers: int | None
) -> Iterator[tuple[slice, Done]]:
    """Each chunk of up to `most` rows and what `work` makes of it, in order, for printing as it comes."""
    size = min(max(rows // _CHUNKS, _FEWEST_IN_A_CHUNK), most)
    chunks = [slice(start, start + size) for start in range(0, rows, size)]
    done = spread(partial(_on_chunk, work, chunks), len(chunks), workers)
    return zip(chunks, with_progress(done, len(chunks), "Scoring", prints_meanwhile=True), strict=True)


def _on_chunk(work: Callable[[slice], Done], chunks: list[slice], index: int) -> Done:
    return work(chunks[index])
