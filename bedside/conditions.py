"""The rows of a cohort that meet a condition, as a reader would count them."""

import numpy as np

from bedside.arrays import Flags
from bedside.cohort import Cohort
from bedside.results import Condition


def meeting(cohort: Cohort, condition: Condition) -> Flags:
    """A flag for each row. A blank meets only `missing`."""
    column = cohort.schema.columns[condition["variable"]]
    cells = cohort.values[:, column]
    meets: Flags = np.isnan(cells) == condition.get("missing", False)
    if "levels" in condition:
        meets &= np.isin(cells, [*map(cohort.schema.variables[column].levels.index, condition["levels"])])
    if "above" in condition:
        meets &= cells > condition["above"]
    if "at_most" in condition:
        meets &= cells <= condition["at_most"]
    return meets
