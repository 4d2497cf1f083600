"""An evaluation on standard output, and its predictions in a file."""

from pathlib import Path

import polars as pl
from pydantic_core import to_json

from app.cli.evaluation_text import show_evaluation
from app.cli.files import print_bytes, write_file
from app.cli.options import Format
from app.cli.terminal import notice
from bedside.evaluation.report import Evaluation
from bedside.evaluation.reporting import Columns
from bedside.schema import Schema
from bedside.tables.export import to_csv


def print_evaluation(evaluation: Evaluation, schema: Schema, output: Format) -> None:
    if output is Format.JSON:
        print_bytes(to_json(evaluation) + b"\n")
    elif output is Format.CSV:
        for note in evaluation["notes"]:
            notice(note)
        rows = [
            {"method": method["method"], "metric": name, **estimate}
            for method in evaluation["methods"]
            for name, estimate in method["metrics"].items()
        ]
        print_bytes(to_csv(pl.DataFrame(rows, infer_schema_length=None)))
    else:
        show_evaluation(evaluation, schema)


def write_predictions(path: Path, columns: Columns) -> None:
    write_file(path, to_csv(pl.DataFrame(columns)), overwrite=True)
