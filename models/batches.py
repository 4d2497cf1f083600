"""A batch: a file of patients to score."""

from typing_extensions import TypedDict

from bedside.value import Value


class Batch(Value):
    """What was read from the file. Its rows are kept with the batch's chunks."""

    rows: int
    refused: int
    notices: list[str]
    classes: list[str]
    event: str
    service: str | None = None
    version: int | None = None


class BatchCounts(TypedDict):
    rows: int
    scored: int
    refused: int
