"""The calibration alarm: a Shiryaev-Roberts statistic over outcomes, in the order of asking.

It keeps no state. Outcomes arrive late, and are corrected and deleted, so it is run afresh over them all.
"""

from math import log
from typing import Literal, NamedTuple

import numpy as np

from bedside.data import Flags, Floats

# While the model is right, the chance of a false alarm within PATIENTS outcomes is at most FALSE_ALARMS.
PATIENTS = 20_000
FALSE_ALARMS = 0.05
THRESHOLD = log(PATIENTS / FALSE_ALARMS)
# An alarm lasts until the statistic has fallen back to this.
_QUIET = log(PATIENTS / 10)
# No model is exact, so odds within this factor, or a slope above the next, count as right.
_TOLERATED_ODDS = 1.1
_TOLERATED_SLOPE = 0.9
# Without a limit, one event at a risk of one in a billion would raise the alarm for the slope.
_SUREST = 7.0

Change = Literal["more", "fewer", "flatter"]

# The changes looked for: a factor on the odds or a slope, and its share of the false alarms. Missed
# events do the most harm, so they are looked for hardest.
_CHANGES: tuple[tuple[Change, float, float], ...] = (
    ("more", 1.5, 0.08),
    ("more", 2.0, 0.48),
    ("more", 3.0, 0.12),
    ("fewer", 1.5, 0.06),
    ("fewer", 2.0, 0.12),
    ("fewer", 3.0, 0.04),
    ("flatter", 0.65, 0.06),
    ("flatter", 0.4, 0.04),
)


class Drift(NamedTuple):
    """The risks have stopped matching the outcomes."""

    change: Change
    # The first patient after the change, at the likeliest.
    start: int


def log_statistic(risks: Floats, events: Flags, weights: Floats | None = None) -> Floats:
    """The statistic after each patient. An alarm is raised where it reaches THRESHOLD."""
    statistic: Floats = np.logaddexp.reduce(_by_change(_log_ratios(risks, events, weights)))
    return statistic


def find_drift(risks: Floats, events: Flags, weights: Floats | None = None) -> Drift | None:
    """The alarm that stands after the last of these patients, if any.

    Args:
        risks: The event's predicted risks, in the order of asking.
        events: Who had the event.
        weights: For a timed outcome, the inverse probabilities of censoring.
    """
    if not len(risks):
        return None
    ratios = _log_ratios(risks, events, weights)
    by_change = _by_change(ratios)
    statistic = np.logaddexp.reduce(by_change)
    last_quiet = np.flatnonzero(np.append(True, statistic < _QUIET))[-1]
    peak = last_quiet + int(np.append(statistic[last_quiet:], -np.inf).argmax())
    if peak == len(risks) or statistic[peak] < THRESHOLD:
        return None
    likeliest = int(by_change[:, peak].argmax())
    start = np.append(0, ratios[likeliest, :peak].cumsum()).argmin()
    return Drift(_CHANGES[likeliest][0], int(start))


def _log_ratios(risks: Floats, events: Flags, weights: Floats | None) -> Floats:
    """(changes, patients): the log likelihood of each change against what is tolerated."""
    inner = risks.clip(1e-12, 1 - 1e-12)
    log_odds = np.log(inner / (1 - inner)).clip(-_SUREST, _SUREST)
    # About this centre a flatter slope leaves the mean risk nearly as it was.
    centre = np.average(log_odds, weights=inner * (1 - inner))

    def moved(change: Change, size: float) -> Floats:
        if change == "flatter":
            shifted = centre + size * (log_odds - centre)
        else:
            shifted = log_odds + (log(size) if change == "more" else -log(size))
        chances: Floats = 1 / (1 + np.exp(-shifted))
        return chances

    tolerated = {
        "more": moved("more", _TOLERATED_ODDS),
        "fewer": moved("fewer", _TOLERATED_ODDS),
        "flatter": moved("flatter", _TOLERATED_SLOPE),
    }
    null = np.array([tolerated[change] for change, _, _ in _CHANGES])
    changed = np.array([moved(change, size) for change, size, _ in _CHANGES])
    if_event = changed / null
    if_none = (1 - changed) / (1 - null)
    ratios = np.where(events, if_event, if_none)
    if weights is None or not weights.any():
        return np.log(ratios)
    # On average a weight is the same whatever the outcome. So 1 + stake * weight * (ratio - 1) has a mean of
    # at most 1 wherever the ratio has, and the bound holds for any stake. With no censoring it is the ratio.
    weights = weights / weights.max()
    of_events = weights[events & (weights > 0)]
    usual = np.average(of_events, weights=of_events) if len(of_events) else 1.0
    fastest = 1 / (usual * (1 - null) + null)
    # No patient may cost more than twice what the worse outcome would with no censoring.
    worst = np.minimum(if_event, if_none)
    most = (1 - worst / 2) / (1 - worst).clip(1e-12)
    logs: Floats = np.log1p(np.minimum(fastest, most) * weights * (ratios - 1))
    return logs


def _by_change(ratios: Floats) -> Floats:
    """R ← (1 + R) × ratio, for each change and in logs, times the change's share."""
    totals = ratios.cumsum(axis=1)
    shares = np.log([[share] for _, _, share in _CHANGES])
    logs: Floats = shares + totals + np.logaddexp.accumulate(ratios - totals, axis=1)
    return logs
