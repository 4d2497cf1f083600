"""Running an evaluation's trials on this machine. The server runs the same ones as jobs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from pydantic import ValidationError

from app.cli.files import say_how_read
from app.cli.spread import spread
from app.cli.terminal import with_progress
from bedside.arrays import Arrays
from bedside.cohort import Cohort
from bedside.errors import BadInput
from bedside.evaluation.external import run_outside, summarise_outside
from bedside.evaluation.fold_fits import run_planned
from bedside.evaluation.plan import Design, Plan, count_trials
from bedside.evaluation.report import Evaluation
from bedside.evaluation.reporting import Columns
from bedside.evaluation.subgroups import choose_subgroups
from bedside.evaluation.summary import out_of_fold, summarise
from bedside.methods.catalogue import DEFAULT_METHOD, method_spec, parse_method
from bedside.patients import translate
from bedside.tables.cohorts import read_cohort
from bedside.tables.report import CohortReport
from bedside.validation import invalid

# The predictions file is large, so it is made only on request.
Evaluated: TypeAlias = tuple[Evaluation, Callable[[], Columns]]

# Cells × trials. Past this, no method is so quick that processes would not pay.
_LARGE = 300_000


def read_design(
    specs: Sequence[str] | None,
    subgroups: Sequence[str] | None,
    folding: Mapping[str, object],
    is_outside: bool,
) -> Design:
    """In `folding`, None marks an option that was not given."""
    given = {name: value for name, value in folding.items() if value is not None}
    if is_outside and given:
        raise BadInput(f"--outside uses no folds, so it cannot take --{next(iter(given)).replace('_', '-')}.")
    methods = [parse_method(spec) for spec in specs] if specs else [DEFAULT_METHOD]
    try:
        return Design.model_validate({"methods": methods, "subgroups": subgroups or None, **given})
    except ValidationError as error:
        raise invalid(error.errors()) from None


def cross_validate(
    cohort: Cohort, report: CohortReport, design: Design, specs: Sequence[str] | None, workers: int | None
) -> Evaluated:
    count = count_trials(cohort, design)
    say_how_read(cohort, report)
    plan = Plan(cohort, design)
    trials = _run(partial(run_planned, plan), count, plan.cohort, workers)
    return summarise(cohort, design, trials, specs), partial(out_of_fold, cohort, design, trials, specs)


def validate_outside(
    training: Cohort,
    report: CohortReport,
    design: Design,
    specs: Sequence[str] | None,
    path: Path,
    workers: int | None,
) -> Evaluated:
    cohort = translate(read_cohort(path, training.schema.outcome.name)[0], training.schema)
    subgroups = choose_subgroups(training.schema, design.subgroups)
    say_how_read(training, report)
    methods = design.methods
    trials = _run(partial(run_outside, training, cohort, methods), len(methods), training, workers)
    labels = specs or [method_spec(method) for method in methods]
    evaluation, columns = summarise_outside(training, cohort, methods, trials, labels, subgroups)
    return evaluation, lambda: columns


def _run(trial: Callable[[int], Arrays], count: int, cohort: Cohort, workers: int | None) -> list[Arrays]:
    large = cohort.values.size * count > _LARGE
    return list(with_progress(spread(trial, count, workers, large), count, "Evaluating"))
