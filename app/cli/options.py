"""The options that the offline commands share. Nothing heavy is imported, so that `--help` is instant."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

COHORT_HELP = "A table of past patients: CSV, Excel, Parquet, JSON, SPSS, Stata or SAS."
METHOD_HELP = (
    "A method as NAME or NAME:OPTION=VALUE,... such as blanket:structure=local. "
    "An unknown name or option lists the choices."
)


class Format(StrEnum):
    TEXT = "text"
    CSV = "csv"
    JSON = "json"


CohortArgument = Annotated[Path, Argument(metavar="COHORT", help=COHORT_HELP)]
OutcomeOption = Annotated[str, Option("--outcome", metavar="COLUMN", help="The column to predict.")]
EventOption = Annotated[
    str | None,
    Option(
        "--event",
        metavar="CLASS",
        help="The class that counts as the event. By default the harmful or rarer one.",
    ),
]
EventsOption = Annotated[
    list[Path] | None,
    Option(
        "--events",
        metavar="FILE",
        help="Timed events to compute variables from, by subject_id and prediction_time; repeatable.",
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
    list[str] | None,
    Option("--censored", metavar="CLASS", help="The status that means no event when last seen; repeatable."),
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


@dataclass(frozen=True)
class CohortOptions:
    """The keywords of `bedside.read_cohort`."""

    event: EventOption = None
    events: EventsOption = None
    dictionary: DictionaryOption = None
    group: GroupOption = None
    no_group: NoGroupOption = False
    time: TimeOption = None
    horizon: HorizonOption = None
    censored: CensoredOption = None
    sheet: SheetOption = None
    separator: SeparatorOption = None
    encoding: EncodingOption = None
    header_row: HeaderRowOption = None

    def for_fitting(self) -> dict[str, object]:
        """By flag: the options that say nothing of a patient file."""
        names = "event", "dictionary", "group", "no_group", "time", "horizon", "censored"
        return {f"--{name.replace('_', '-')}": getattr(self, name) for name in names}


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each of `CohortOptions`, which it gets together as `reading`."""
    shared = signature(CohortOptions).parameters

    @wraps(command)
    def gathering(**given: Any) -> None:
        command(reading=CohortOptions(**{name: given.pop(name) for name in shared}), **given)

    own = signature(command).parameters
    parameters = [
        parameter.replace(kind=Parameter.KEYWORD_ONLY)
        for name in own
        for parameter in (shared.values() if name == "reading" else [own[name]])
    ]
    gathering.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering
