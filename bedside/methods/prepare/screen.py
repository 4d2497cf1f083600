"""Univariate screening: ranking variables by the evidence that each, alone, bears on the outcome."""

from collections.abc import Iterator

import numpy as np

from bedside.data import Cohort, Floats, Ints
from bedside.kernels.cuts import log_bayes_factors
from bedside.kernels.scores import marginal_table

# A number's candidate cuts divide it into about this many quantile groups.
SLICES = 12
# This many values are sorted at a time, so that no copy of a whole cohort is made.
BLOCK = 1 << 20


def univariate_log_bayes_factors(cohort: Cohort) -> Floats:
    """Each variable's log Bayes factor against independence of the outcome. It is −inf for a constant.

    It depends only on a number's ranks, and detects a U-shaped risk too.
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


def screen_variables(cohort: Cohort, max_variables: int) -> Ints:
    """The most informative columns, in ascending order: all of them, if there are few enough."""
    width = len(cohort.schema.variables)
    return np.arange(width) if width <= max_variables else np.sort(rank_variables(cohort)[:max_variables])


def screening_notes(cohort: Cohort, max_variables: int) -> tuple[str, ...]:
    """A note for `Predictor.notes` if `screen_variables` left any variable out."""
    width = len(cohort.schema.variables)
    if width <= max_variables:
        return ()
    return (
        f"The {width:,} variables were screened: "
        f"only the {max_variables:,} most informative alone were considered.",
    )


def sorted_runs(cohort: Cohort, columns: Ints) -> Iterator[tuple[Ints, Floats, Ints]]:
    """Blocks of columns, each with its values sorted within each class, and the classes' boundaries.

    The values have the shape (columns, rows).
    """
    order = np.argsort(cohort.outcomes, kind="stable")
    runs = np.cumsum([0, *cohort.class_counts])
    width = max(1, BLOCK // len(cohort))
    for first in range(0, len(columns), width):
        block = columns[first : first + width]
        values = cohort.values.T[block].take(order, axis=1)
        for outcome in range(len(runs) - 1):
            values[:, runs[outcome] : runs[outcome + 1]].sort()
        yield block, values, runs
