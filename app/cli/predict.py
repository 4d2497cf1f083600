"""`bedside predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.options import (
    COHORT_HELP,
    CohortOptions,
    Format,
    FormatOption,
    MethodOption,
    WorkersOption,
    with_shared_options,
)
from bedside.errors import BadInput


@with_shared_options
def predict(
    patients: Annotated[Path, Option(metavar="FILE", help="The patients to score: a table, or JSON.")],
    cohort: Annotated[Path | None, Argument(metavar="COHORT", help=COHORT_HELP)] = None,
    outcome: Annotated[str | None, Option(metavar="COLUMN", help="The column of COHORT to predict.")] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="A model that `bedside fit` saved, in place of COHORT.")
    ] = None,
    method: MethodOption = None,
    accept_extremes: Annotated[
        bool, Option("--accept-extremes", help="Score values far from the cohort's, and new levels.")
    ] = False,
    ask_next: Annotated[
        bool, Option("--ask-next", help="Say how far each unknown variable could move the probability.")
    ] = False,
    output: FormatOption = Format.TEXT,
    workers: WorkersOption = None,
    *,
    reading: CohortOptions,
    patients_sheet: Annotated[
        str | None,
        Option(metavar="NAME", help="The patients' sheet, if it is not the one that --sheet names."),
    ] = None,
) -> None:
    """Score a file of patients, with a saved model or one fitted now to past patients.

    A refused row keeps its place, and the command exits 2 after the last row.
    """
    from app.cli.patient_output import print_patients
    from app.cli.scoring import Scoring, fit_and_read, load_and_read
    from app.cli.terminal import notice

    if ask_next and output is Format.CSV:
        raise BadInput("CSV holds only probabilities. For --ask-next, use --format text or json.")
    if model:
        for name, value in {
            "COHORT": cohort,
            "--outcome": outcome,
            "--method": method,
            **reading.for_fitting(),
        }.items():
            if value:
                raise BadInput(f"The model of --model is fitted already, so it cannot take {name}.")
        fitted, file = load_and_read(model, patients, accept_extremes, reading, patients_sheet)
    elif cohort and outcome:
        fitted, file = fit_and_read(
            cohort, outcome, method, patients, accept_extremes, reading, patients_sheet
        )
    else:
        raise BadInput("Give a COHORT with its --outcome, or else a saved --model.")
    for text in (*file.notices, *fitted.notes):
        notice(text)
    print_patients(Scoring(fitted, file, ask_next), file, output, workers)
    if file.refused:
        row, error = next((row, error) for row, error in enumerate(file.errors, 1) if error)
        raise BadInput(f"Refused {file.refused:,} of {len(file):,} patients. Patient {row:,}: {error}")
