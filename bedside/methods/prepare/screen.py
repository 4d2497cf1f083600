"""Ranking variables by what each, alone, says about the outcome."""

from collections.abc import Iterator

import numpy as np

from bedside.data import Cohort, Floats, Ints
from bedside.kernels.cuts import log_bayes_factors
from bedside.kernels.scores import marginal_table

# A number is looked at in about this many slices.
SLICES = 12


def univariate_log_bayes_factors(cohort: Cohort) -> Floats:
    """Each variable's log Bayes factor against having no bearing on the outcome; −inf for a constant.

    It uses only a number's order, and sees a risk that rises at both ends.
    """
    variables = cohort.schema.variables
    is_number = np.array(cohort.schema.level_counts) == 0
    is_finding = np.array([variable.blank_is_finding for variable in variables], np.bool_)
    table = marginal_table(1.0, len(cohort.class_counts), len(cohort))
    factors = np.empty(len(variables))
    for block, values, runs in sorted_runs(cohort, np.arange(len(variables))):
        factors[block] = log_bayes_factors(values, runs, is_number[block], is_finding[block], SLICES, table)
    return factors


def rank_variables(cohort: Cohort) -> Ints:
    """All the columns, the most informative first."""
    return np.argsort(-univariate_log_bayes_factors(cohort), kind="stable")


def screen_variables(cohort: Cohort, most: int) -> Ints:
    """The `most` most informative columns, ascending. A cohort with no more than that keeps them all."""
    width = len(cohort.schema.variables)
    return np.arange(width) if width <= most else np.sort(rank_variables(cohort)[:most])


def screening_notes(cohort: Cohort, most: int) -> tuple[str, ...]:
    """What `screen_variables` did, for `Predictor.notes`."""
    width = len(cohort.schema.variables)
    if width <= most:
        return ()
    return (
        f"The {width:,} variables were screened: only the {most:,} most informative alone were considered.",
    )


# Values sorted at a time, so that no copy of a whole cohort is made.
BLOCK = 1 << 20


def sorted_runs(cohort: Cohort, columns: Ints) -> Iterator[tuple[Ints, Floats, Ints]]:
    """Blocks of: columns, their values as (columns, rows), and where each class's run starts and ends."""
    order = np.argsort(cohort.outcomes, kind="stable")
    runs = np.cumsum([0, *cohort.class_counts])
    width = max(1, BLOCK // len(cohort))
    for first in range(0, len(columns), width):
        block = columns[first : first + width]
        values = cohort.values.T[block].take(order, axis=1)
        for outcome in range(len(runs) - 1):
            values[:, runs[outcome] : runs[outcome + 1]].sort()
        yield block, values, runs
