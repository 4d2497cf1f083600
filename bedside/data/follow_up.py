"""Non-parametric estimates from right-censored follow-up with competing risks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bedside.data.types import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Each patient's last follow-up time and status. At a tied time, events precede censorings."""

    times: Floats
    # Each row's class. The class `censored` means "no event when last seen", and any other is an event.
    statuses: Ints
    censored: int
    classes: int

    def __len__(self) -> int:
        return len(self.times)

    def take(self, rows: ArrayLike) -> "FollowUp":
        """Some of the rows, by position or by flag."""
        chosen = np.asarray(rows)
        return FollowUp(self.times[chosen], self.statuses[chosen], self.censored, self.classes)

    def incidence(self, at: ArrayLike) -> Floats:
        """Each event's cumulative incidence by these times (Aalen-Johansen), as (*at's shape, classes).

        The column `censored` holds the Kaplan-Meier event-free survival, so the classes sum to 1. The
        estimates stay constant after the last follow-up.
        """
        return self._incidence.take(np.searchsorted(self._table[0], at, side="right"), axis=0)

    def at_risk(self, at: ArrayLike) -> Ints:
        """The number at risk just before each time: still followed, and with no event."""
        times, _, at_risk = self._table
        return np.append(at_risk, 0).take(np.searchsorted(times, at))

    def classes_at(self, horizon: float) -> Ints:
        """Each row's class at the horizon: `censored` for a later event, as for a patient who was lost."""
        return np.where(self.times <= horizon, self.statuses, self.censored)

    def is_lost(self, horizon: float) -> Flags:
        """Whether each row was censored before the horizon. One censored exactly at it is not lost."""
        is_lost: Flags = (self.times < horizon) & (self.statuses == self.censored)
        return is_lost

    def weights(self, horizon: float) -> Floats:
        """Inverse probability of censoring weights (IPCW). They are 0 for those lost before the horizon.

        A weight is 1 / G(min(time, horizon)−), where G is the Kaplan-Meier estimate of remaining uncensored.
        If any patient reaches the horizon, their mean is 1 and the weighted shares of `classes_at(horizon)`
        are `incidence(horizon)`.
        """
        times, counts, at_risk = self._table
        censorings = counts[:, self.censored]
        at_risk_of_censoring = at_risk - counts.sum(axis=1) + censorings
        censoring_survival = np.append(1, np.cumprod(1 - censorings / np.maximum(at_risk_of_censoring, 1)))
        uncensored_probabilities = censoring_survival[np.searchsorted(times, np.minimum(self.times, horizon))]
        weights: Floats = ~self.is_lost(horizon) / uncensored_probabilities
        return weights

    @cached_property
    def by_time(self) -> tuple[Ints, Floats, Ints]:
        """The rows in the order of their times, with those times and their statuses."""
        rows = np.argsort(self.times, kind="stable")
        return rows, self.times[rows], self.statuses[rows]

    @cached_property
    def _table(self) -> tuple[Floats, Ints, Ints]:
        """The distinct times, each class's rows at each, and the rows at risk just before each."""
        times, places = np.unique(self.times, return_inverse=True)
        counts = np.bincount(places * self.classes + self.statuses, minlength=len(times) * self.classes)
        counts = counts.reshape(len(times), self.classes)
        return times, counts, np.cumsum(counts.sum(axis=1)[::-1])[::-1]

    @cached_property
    def _incidence(self) -> Floats:
        """The Aalen-Johansen estimates at time zero, and then at each distinct time."""
        _, counts, at_risk = self._table
        hazards = counts / at_risk[:, None]
        hazards[:, self.censored] = 0
        survival = np.append(1, np.cumprod((1 - hazards.sum(axis=1)).clip(0)))
        risks = np.vstack([np.zeros(self.classes), np.cumsum(hazards * survival[:-1, None], axis=0)])
        risks[:, self.censored] = survival
        return risks
