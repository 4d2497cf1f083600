"""`bedside fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from app.cli.options import CohortArgument, CohortOptions, MethodOption, OutcomeOption, with_shared_options


@with_shared_options
def fit(
    cohort: CohortArgument,
    outcome: OutcomeOption,
    output: Annotated[Path, Option(metavar="FILE", help="Where to save the model, for `predict --model`.")],
    method: MethodOption = None,
    *,
    reading: CohortOptions,
) -> None:
    """Fit a model to past patients, and save it.

    The file holds the cohort's rows, so it is patient data.
    """
    import bedside
    from app.cli.files import check_output, chosen_method, say_how_read
    from app.cli.terminal import notice

    chosen = chosen_method(method)
    check_output(output, [cohort, reading.dictionary])
    past = bedside.read_cohort(cohort, outcome, **vars(reading))
    say_how_read(past)
    model = bedside.fit(past, chosen)
    model.save(output)
    for note in model.notes:
        notice(note)
    notice(f"Saved the model as {output}. It holds the cohort's rows, so keep it as you would patient data.")
