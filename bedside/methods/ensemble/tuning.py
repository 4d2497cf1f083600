"""Learning how to pool the members, from their predictions for rows that they have not seen."""

from typing import NamedTuple

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.cohort import Cohort
from bedside.methods.additive.method import MOST_VARIABLES
from bedside.methods.ensemble.members import EXPECTED_WEIGHTS, Members, learn_members, narrowed
from bedside.methods.ensemble.pool import Fit, fit_weights
from bedside.prepare.sample import thinned
from bedside.prepare.screen import ranking
from bedside.prepare.tuning import held_out_splits

HELD_OUT = 1500
MOST_TRIAL_ROWS = 30_000
# A wide cohort may hold many weak signals or a few strong ones, so each of these widths is tried.
_WIDTHS = (MOST_VARIABLES, 40, 8)
# The held-out log likelihood that counts as a gain. Few rows make the comparison noisy.
_MARGIN = 2.0
# Set on made-up cohorts with known risks.
_FOREST_DOUBT = 2.0


class Tuning(NamedTuple):
    # How many of the most informative variables to keep.
    width: int
    weights: Floats
    # The multiple of the forest's variance that is added to the additive model's, for the interval.
    forest_doubt: float


def tune(cohort: Cohort) -> Tuning:
    """Everything is refitted for each fold: leave-one-out shortcuts would leak through the screening."""
    sample, variables = thinned(cohort, MOST_TRIAL_ROWS), len(cohort.schema.variables)
    widths = _WIDTHS if variables > MOST_VARIABLES else (variables,)
    predictions, outcomes = [], []
    for training, tested in held_out_splits(sample, HELD_OUT):
        order = ranking(training) if len(widths) > 1 else np.arange(variables)
        predictions.append([_predict(training, tested, np.sort(order[:width])) for width in widths])
        outcomes.append(tested.outcomes)
    fits = [
        fit_weights(members, np.concatenate(outcomes), sample.base_rates, EXPECTED_WEIGHTS)
        for members in np.concatenate(predictions, axis=2)
    ]
    best = max(range(len(widths)), key=lambda trial: fits[trial].gain - _MARGIN * trial)
    return Tuning(widths[best], fits[best].weights, _forest_doubt(fits[best]))


def _forest_doubt(fit: Fit) -> float:
    """The additive variance assumes that the model's form is right. A heavy forest says that it is not."""
    # Where nothing predicts better than the base rates, the weights are only the prior's.
    return float(_FOREST_DOUBT * fit.weights[1] ** 2 / fit.weights.sum()) if fit.gain > _MARGIN else 0.0


def _predict(training: Cohort, tested: Cohort, columns: Ints) -> Floats:
    training = narrowed(training, columns)
    patients = training.support.confine(tested.values[:, columns])
    return Members(training, learn_members(training)).probabilities(patients)
