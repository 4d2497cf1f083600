"""`bedside predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.options import (
    CohortArgument,
    DictionaryOption,
    EventOption,
    Format,
    FormatOption,
    MethodOption,
    OutcomeOption,
    WorkersOption,
)
from bedside.errors import BadInput


def predict(
    cohort: CohortArgument,
    outcome: OutcomeOption,
    patients: Annotated[Path, Option(metavar="FILE", help="The patients to score: a table, or JSON.")],
    method: MethodOption = None,
    accept_extremes: Annotated[
        bool, Option("--accept-extremes", help="Score values far outside the cohort's range, and new levels.")
    ] = False,
    ask_next: Annotated[
        bool, Option("--ask-next", help="Say how far each unknown variable could move the probability.")
    ] = False,
    event: EventOption = None,
    dictionary: DictionaryOption = None,
    output: FormatOption = Format.TEXT,
    workers: WorkersOption = None,
) -> None:
    """Fit a model to past patients, and score a file of new ones.

    A refused row keeps its place, and the command exits 2 after the last row.
    """
    from app.cli.files import open_cohort, say_how_read
    from app.cli.patient_output import print_patients
    from app.cli.scoring import Scoring
    from app.cli.terminal import notice
    from bedside.methods.catalogue import DEFAULT_METHOD, parse_method
    from bedside.tables.patients import read_patients

    if ask_next and output is Format.CSV:
        raise BadInput("CSV holds only probabilities. For --ask-next, use --format text or json.")
    chosen = DEFAULT_METHOD if method is None else parse_method(method)
    past, report = open_cohort(cohort, outcome, event, dictionary)
    file = read_patients(patients, past.schema, accept_extremes)
    say_how_read(past, report)
    scoring = Scoring(chosen, past, file, ask_next)
    for text in (*file.notices, *scoring.predictor.notes):
        notice(text)
    print_patients(scoring, file, output, workers)
    if refused := [(row, error) for row, error in enumerate(file.errors, 1) if error]:
        row, error = refused[0]
        raise BadInput(f"Refused {len(refused):,} of {len(file.errors):,} patients. Patient {row:,}: {error}")
