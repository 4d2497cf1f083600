"""The options that the offline commands share. Nothing heavy is imported, so that `--help` is instant."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

METHOD_HELP = (
    "A method as NAME or NAME:OPTION=VALUE,... such as blanket:structure=local. "
    "An unknown name or option lists the choices."
)


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"


CohortArgument = Annotated[
    Path, Argument(metavar="COHORT", help="A table of past patients: CSV, Excel, Parquet or JSON lines.")
]
OutcomeOption = Annotated[str, Option("--outcome", metavar="COLUMN", help="The column to predict.")]
EventOption = Annotated[
    str | None,
    Option(
        "--event",
        metavar="CLASS",
        help="The class that counts as the event. By default the positive or rarer one.",
    ),
]
DictionaryOption = Annotated[
    Path | None,
    Option(
        "--dictionary",
        metavar="FILE",
        exists=True,
        dir_okay=False,
        help="A data dictionary: labels, kinds, units and limits, as JSON.",
    ),
]
FormatOption = Annotated[Format, Option("--format", case_sensitive=False, help="How to print the results.")]
MethodOption = Annotated[str | None, Option("--method", metavar="SPEC", help=METHOD_HELP)]
WorkersOption = Annotated[
    int | None,
    Option(
        "--workers",
        metavar="N",
        min=1,
        max=1024,
        help="The most processes to use. By default one for each core.",
    ),
]
