"""An evaluation on standard output, and its predictions in a file."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl
from pydantic_core import to_json

from app.cli.evaluation_text import show_evaluation
from app.cli.files import print_bytes, write_file
from app.cli.options import Format
from app.cli.terminal import notice
from bedside.data import Outcome
from bedside.evaluation import PredictionColumns, Study
from bedside.tables import to_csv


def print_evaluation(study: Study, outcome: Outcome, thresholds: Sequence[float], output: Format) -> None:
    if output is Format.JSON:
        print_bytes(to_json(study.report) + b"\n")
    elif output is Format.CSV:
        for note in (study["conclusion"], *study["notes"]):
            notice(note)
        print_bytes(to_csv(pl.DataFrame(study.metrics, infer_schema_length=None)))
    else:
        show_evaluation(study.report, outcome, thresholds)


def write_predictions(path: Path, columns: PredictionColumns) -> None:
    write_file(path, to_csv(pl.DataFrame(columns)), overwrite=True)
