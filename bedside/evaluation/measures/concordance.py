"""The concordance index: whether the patients who had the event sooner were given the higher risks."""

from typing import NamedTuple

import numpy as np

from bedside.data import Floats, Ints
from bedside.evaluation.measures.accuracy import Statistic
from bedside.evaluation.measures.predictions import HeldOutPredictions
from bedside.kernels.concordance import weight_below


class PairWeights(NamedTuple):
    """For each patient, the summed weight of the pairs that the patient is in."""

    concordant: Floats
    comparable: Floats


def concordance(predictions: HeldOutPredictions) -> Statistic | None:
    """Uno's (2011) IPCW concordance up to the horizon, with competing events as in Wolbers (2014).

    Each case is paired with the patients who were followed for longer, at a weight of 1 / G(case)², and with
    those who had already had a competing event, at 1 / (G(case) × G(control)). G is the probability of being
    uncensored at a patient's time. Each pair also has both its patients' sampling weights.
    """
    if predictions.timing is None:
        return None
    follow_up, horizon, _ = predictions.timing
    events = predictions.events
    ranks = predictions.ties.ranks
    competing = (follow_up.classes_at(horizon) != follow_up.censored) & ~events
    # At a tied time, a competing event comes before the event, and a censoring after it.
    time_ranks = 3 * np.unique(follow_up.times, return_inverse=True)[1] + np.where(competing, 0, 2 - events)
    sampling = predictions.sampling_weights
    cases = predictions.weights * events
    with_later = _pair_weights(time_ranks, ranks, cases**2 / sampling, sampling)
    with_competing = _pair_weights(-time_ranks, ranks, cases, predictions.weights * competing)
    concordant = with_later.concordant + with_competing.concordant
    comparable = with_later.comparable + with_competing.comparable
    # Each pair has been counted for both of its patients.
    total = comparable.sum() / 2
    if not total:
        return None
    value = min(float(concordant.sum() / 2 / total), 1.0)
    return Statistic(value, (concordant - value * comparable) / total)


def _pair_weights(time_ranks: Ints, ranks: Ints, cases: Floats, controls: Floats) -> PairWeights:
    """The weights of the pairs of a case and a control with a later time. `ranks` are those of the risks."""

    def concordant(ranks: Ints) -> Floats:
        as_case = cases * _later_and_lower(time_ranks, ranks, controls)
        as_control = controls * _later_and_lower(-time_ranks, ranks.max() - ranks, cases)
        return as_case + as_control

    # With every risk tied, each comparable pair counts for a half.
    return PairWeights(concordant(ranks), comparable=2 * concordant(np.zeros_like(ranks)))


def _later_and_lower(time_ranks: Ints, ranks: Ints, weights: Floats) -> Floats:
    """For each row, the weight of the rows with a later time and a lower rank. An equal rank counts half."""
    # At one time the highest rank goes first, so the first of its equals has met no lower row of that time.
    order = np.lexsort((-ranks, -time_ranks))
    time_ranks = time_ranks[order]
    ranks = ranks[order]
    weights = weights[order]
    is_first = np.append(True, (np.diff(time_ranks) != 0) | (np.diff(ranks) != 0))
    totals = np.empty(len(order))
    totals[order] = weight_below(ranks, weights)[np.flatnonzero(is_first)][is_first.cumsum() - 1]
    return totals
