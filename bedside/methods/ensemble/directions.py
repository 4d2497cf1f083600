"""The variables' stated directions, as the ensemble's members need them."""

from dataclasses import replace

import numpy as np

from bedside.data import Cohort, Ints
from bedside.methods.directions import sign_of


def log_odds_directions(cohort: Cohort) -> Ints:
    """For each variable, 1 or −1 if the second class's log odds may only rise, or only fall, with it."""
    signs = np.array([sign_of(variable) for variable in cohort.schema.variables], np.int64)
    return signs if cohort.schema.outcome.event_index else -signs


def without_directed(cohort: Cohort) -> Cohort:
    """The cohort with every variable that has a direction left blank, so that no model of it uses them."""
    is_directed = log_odds_directions(cohort) != 0
    if not is_directed.any():
        return cohort
    values = cohort.values.copy(order="F")
    values[:, is_directed] = np.nan
    return replace(cohort, values=values)
