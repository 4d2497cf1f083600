"""Whether the patients who had the event sooner were given the higher risks."""

import numpy as np

from bedside.data import Floats, Ints
from bedside.evaluation.measures.accuracy import Measured
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.kernels.concordance import weight_below


def concordance(predictions: HeldOutPredictions) -> Measured | None:
    """Uno's concordance up to the horizon, with Wolbers's rule for competing events.

    Each event is paired with those still free of it afterwards: the patients followed for longer, and those
    who had already had a competing event. A pair weighs one over its chance of escaping censoring.
    """
    if predictions.timing is None:
        return None
    follow_up, horizon, _ = predictions.timing
    events = predictions.events
    ranks = predictions.ties.ranks
    competing = (follow_up.classes_at(horizon) != follow_up.censored) & ~events
    # In a tie, a competing event comes before the event, and a censoring after it.
    steps = 3 * np.unique(follow_up.times, return_inverse=True)[1] + np.where(competing, 0, 2 - events)
    cases = predictions.weights * events
    rivals = predictions.weights * competing
    right, pairs = (
        np.add(*sums)
        for sums in zip(
            _pairs(steps, ranks, cases**2, np.ones(len(ranks))),
            _pairs(-steps, ranks, cases, rivals),
            strict=True,
        )
    )
    # Each pair has been counted for both of its patients.
    total = pairs.sum() / 2
    if not total:
        return None
    value = min(float(right.sum() / 2 / total), 1.0)
    return Measured(value, (right - value * pairs) / total)


def _pairs(steps: Ints, ranks: Ints, cases: Floats, controls: Floats) -> tuple[Floats, Floats]:
    """Pair each case with the controls of later steps. By patient: the weight in the right order, and all."""
    level = np.zeros_like(ranks)
    right = cases * _later_and_lower(steps, ranks, controls)
    right += controls * _later_and_lower(-steps, ranks.max() - ranks, cases)
    # With every rank equal, each pair counts for a half.
    halves = cases * _later_and_lower(steps, level, controls) + controls * _later_and_lower(
        -steps, level, cases
    )
    return right, 2 * halves


def _later_and_lower(steps: Ints, ranks: Ints, weights: Floats) -> Floats:
    """For each row, the weight of the rows with a later step and a lower rank. An equal rank counts half."""
    # Within a step the highest rank goes first, so the first of its equals has met no lower row of that step.
    order = np.lexsort((-ranks, -steps))
    steps = steps[order]
    ranks = ranks[order]
    weights = weights[order]
    is_first = np.append(True, (np.diff(steps) != 0) | (np.diff(ranks) != 0))
    found = np.empty(len(order))
    found[order] = weight_below(ranks, weights)[np.flatnonzero(is_first)][is_first.cumsum() - 1]
    return found
