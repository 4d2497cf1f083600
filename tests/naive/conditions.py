"""Applying printed conditions by hand, as in a spreadsheet."""

from math import inf

import numpy as np


def meeting(schema, values, conditions):
    """Which rows of `values` meet all the conditions."""
    met = np.ones(len(values), bool)
    for condition in conditions:
        column = schema.columns[condition["variable"]]
        cells = values[:, column]
        if "missing" in condition:
            met &= np.isnan(cells) == condition["missing"]
        elif "levels" in condition:
            met &= np.isin(
                cells, [schema.variables[column].levels.index(name) for name in condition["levels"]]
            )
        else:
            met &= (cells > condition.get("above", -inf)) & (cells <= condition.get("at_most", inf))
    return met


def recount(cohort, conditions):
    outcomes = cohort.outcomes[meeting(cohort.schema, cohort.values, conditions)].tolist()
    return {name: outcomes.count(k) for k, name in enumerate(cohort.schema.outcome.classes)}
