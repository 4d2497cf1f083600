"""`bedside evaluate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.options import (
    METHOD_HELP,
    CohortArgument,
    DictionaryOption,
    EventOption,
    Format,
    FormatOption,
    OutcomeOption,
    WorkersOption,
)


def evaluate(
    cohort: CohortArgument,
    outcome: OutcomeOption,
    method: Annotated[
        list[str] | None, Option(metavar="SPEC", help=f"{METHOD_HELP} Repeat it to compare.")
    ] = None,
    folds: Annotated[int | None, Option(metavar="K", help="How many folds. By default 10.")] = None,
    repeats: Annotated[
        int | None, Option(metavar="N", help="How often to deal the folds. By default once.")
    ] = None,
    seed: Annotated[int | None, Option(metavar="S", help="Decides the folds. By default 0.")] = None,
    group: Annotated[
        str | None, Option(metavar="COLUMN", help="Keep each patient's or site's rows in one fold.")
    ] = None,
    learning_curve: Annotated[
        bool, Option("--learning-curve", help="Also fit on 64, 128, ... rows, and score on a held-out third.")
    ] = False,
    subgroup: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN", help="A variable to report by; repeatable. By default age, sex, race and site."
        ),
    ] = None,
    max_rows: Annotated[
        int | None, Option(metavar="N", help="Use a stratified sample of this many rows.")
    ] = None,
    outside: Annotated[
        Path | None,
        Option(metavar="FILE", help="Fit on all of COHORT and score this second cohort, with no folds."),
    ] = None,
    predictions: Annotated[
        Path | None, Option(metavar="FILE", help="Write each held-out prediction to this file, as CSV.")
    ] = None,
    event: EventOption = None,
    dictionary: DictionaryOption = None,
    output: FormatOption = Format.TEXT,
    workers: WorkersOption = None,
) -> None:
    """Measure how well methods predict for patients whom they have not seen."""
    from app.cli import evaluating
    from app.cli.evaluation_output import print_evaluation, write_predictions
    from app.cli.files import check_output, open_cohort

    folding = {
        "folds": folds,
        "repeats": repeats,
        "seed": seed,
        "group": group,
        "learning_curve": learning_curve or None,
        "max_rows": max_rows,
    }
    design = evaluating.read_design(method, subgroup, folding, is_outside=outside is not None)
    if predictions:
        check_output(predictions, [cohort, dictionary, outside])
    past, report = open_cohort(cohort, outcome, event, dictionary)
    if outside:
        evaluation, columns = evaluating.validate_outside(past, report, design, method, outside, workers)
    else:
        evaluation, columns = evaluating.cross_validate(past, report, design, method, workers)
    if predictions:
        write_predictions(predictions, columns())
    print_evaluation(evaluation, past.schema, output)
