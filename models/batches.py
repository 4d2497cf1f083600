"""A batch: a file of patients to score."""

from typing import NotRequired

from typing_extensions import TypedDict

from bedside.data import Value


class Batch(Value):
    """What was read from the file. Its rows are kept with the batch's chunks."""

    rows: int
    refused: int
    empty: int | None = None
    """How many rows have no risk, because nothing was known in them."""
    notices: list[str]
    classes: list[str]
    event: str
    horizons: list[float] | None = None
    service: str | None = None
    version: int | None = None
    file_name: str | None = None
    reference: str | None = None
    """The column of the caller's own ids. A scored row that has one is also kept as a prediction."""

    @property
    def scored(self) -> int:
        return self.rows - self.refused - (self.empty or 0)


class BatchCounts(TypedDict):
    rows: int
    scored: int
    refused: int
    empty: NotRequired[int]
