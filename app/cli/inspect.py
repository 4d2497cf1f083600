"""`bedside inspect`. Each command imports its work when it runs, so that `--help` is instant."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.options import (
    CohortArgument,
    CohortOptions,
    Format,
    FormatOption,
    OutcomeOption,
    with_shared_options,
)


@with_shared_options
def inspect(
    cohort: CohortArgument,
    outcome: OutcomeOption,
    output: FormatOption = Format.TEXT,
    write_dictionary: Annotated[
        Path | None, Option(metavar="FILE", help="Write a first draft of a data dictionary to this new file.")
    ] = None,
    *,
    reading: CohortOptions,
) -> None:
    """Say how a table of past patients is read, and what in it deserves a second look."""
    import bedside
    from app.cli.cohort_output import print_report
    from app.cli.files import write_file
    from app.cli.terminal import notice
    from bedside.tables import as_dictionary, draft_dictionary

    report = bedside.read_cohort(cohort, outcome, **vars(reading)).report
    assert report
    if write_dictionary:
        draft = draft_dictionary(report, as_dictionary(reading.dictionary)).model_dump_json(
            indent=2, exclude_defaults=True
        )
        write_file(write_dictionary, f"{draft}\n".encode(), overwrite=False)
        notice(f"Wrote {write_dictionary}. Correct it, then pass it as --dictionary.")
    print_report(report, output)
