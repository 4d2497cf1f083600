"""Small made-up cohorts for tests."""

import numpy as np

from bedside.data.cohort import Cohort
from bedside.data.schema import Outcome, Schema, Variable


def make_cohort(values, outcomes, levels=None, classes=None, findings=()):
    """Columns are x0, x1, ... `levels` maps a column to its level count; the others are numbers."""
    values = np.asfortranarray(values, dtype=np.float64)
    outcomes = np.asarray(outcomes, dtype=np.int64)
    variables = []
    for column, cells in enumerate(values.T):
        common = {"name": f"x{column}", "blank_is_finding": column in findings}
        if column in (levels or {}):
            names = tuple(f"v{level}" for level in range(levels[column]))
            variables.append(Variable(kind="category", levels=names, **common))
        else:
            low, usual_low, usual_high, high = np.nanquantile(cells, [0, 0.01, 0.99, 1]).tolist()
            variables.append(
                Variable(kind="number", range=(low, high), usual=(usual_low, usual_high), **common)
            )
    names = tuple(f"c{k}" for k in range(classes or max(2, outcomes.max() + 1)))
    schema = Schema(
        outcome=Outcome(name="outcome", classes=names, event=names[1]), variables=tuple(variables)
    )
    return Cohort(schema, values, outcomes, np.arange(len(outcomes)))


def random_cohort(rows=300, numbers=4, categories=3, classes=2, gaps=0.0, seed=0):
    """Numbers come first. The outcome depends on the first two numbers and the first category."""
    random = np.random.default_rng(seed)
    values = np.column_stack(
        [random.normal(size=(rows, numbers)).round(2), random.integers(3, size=(rows, categories))]
    )
    signal = values[:, : min(2, numbers)].sum(axis=1) + random.logistic(scale=0.6, size=rows)
    if categories:
        signal += 1.5 * (values[:, numbers] == 0)
    outcomes = np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal)
    values[random.random(values.shape) < gaps] = np.nan
    return make_cohort(values, outcomes, {numbers + c: 3 for c in range(categories)}, classes)
