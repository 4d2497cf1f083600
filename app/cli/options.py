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
GroupOption = Annotated[
    str | None,
    Option(
        "--group",
        metavar="COLUMN",
        help="Keep rows that share this column, such as a patient's, in one fold. By default a repeating id.",
    ),
]
NoGroupOption = Annotated[bool, Option("--no-group", help="Treat every row as a different patient.")]
TimeOption = Annotated[
    str | None,
    Option(
        "--time", metavar="COLUMN", help="The follow-up time. The outcome then holds the status at that time."
    ),
]
HorizonOption = Annotated[
    list[float] | None,
    Option(
        "--horizon",
        metavar="TIME",
        help="Give the risk by this time, in the unit of --time. Of several, the first is the main one.",
    ),
]
CensoredOption = Annotated[
    str | None,
    Option("--censored", metavar="CLASS", help="The status that means no event when last seen."),
]
SheetOption = Annotated[
    str | None,
    Option(
        "--sheet", metavar="NAME", help="The workbook's sheet, by name or place; or a zip archive's file."
    ),
]
SeparatorOption = Annotated[
    str | None,
    Option("--separator", metavar="CHARACTER", help="What lies between cells, such as ';', tab or space."),
]
EncodingOption = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The text's encoding, such as utf-8 or cp1250.")
]
HeaderRowOption = Annotated[
    int | None,
    Option("--header-row", metavar="N", min=0, help="The row that names the columns, from 1; 0 for none."),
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
