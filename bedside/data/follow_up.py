"""Estimates from patients who were followed for different lengths of time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from bedside.data.types import Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class FollowUp:
    """When each patient was last seen, and how. An event comes before a censoring at the same time."""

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
        """(*at's shape, classes): each event's risk by these times, by Aalen and Johansen's estimator.

        The column `censored` is Kaplan and Meier's chance of no event, so the classes sum to 1. After the
        last follow-up nothing changes.
        """
        return self._incidence.take(np.searchsorted(self._table[0], at, side="right"), axis=0)

    def at_risk(self, at: ArrayLike) -> Ints:
        """How many patients were still followed, and had had no event, just before each time."""
        times, _, followed = self._table
        return np.append(followed, 0).take(np.searchsorted(times, at))

    def classes_at(self, horizon: float) -> Ints:
        """Each row's class at the horizon: `censored` for a later event, as for a patient who was lost."""
        return np.where(self.times <= horizon, self.statuses, self.censored)

    def is_lost(self, horizon: float) -> Flags:
        """The rows whose class at the horizon is not known. One seen well on the day itself is known."""
        is_lost: Flags = (self.times < horizon) & (self.statuses == self.censored)
        return is_lost

    def weights(self, horizon: float) -> Floats:
        """Inverse probabilities of censoring, with a mean of 1, and 0 for those lost before the horizon.

        The weighted shares of `classes_at(horizon)` are `incidence(horizon)`, if any patient reaches it.
        """
        times, counts, followed = self._table
        lost = counts[:, self.censored]
        exposed = followed - counts.sum(axis=1) + lost
        staying = np.append(1, np.cumprod(1 - lost / np.maximum(exposed, 1)))
        chances = staying[np.searchsorted(times, np.minimum(self.times, horizon))]
        weights: Floats = ~self.is_lost(horizon) / chances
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
        """Before any time, and then at each distinct one."""
        _, counts, followed = self._table
        hazards = counts / followed[:, None]
        hazards[:, self.censored] = 0
        free = np.append(1, np.cumprod((1 - hazards.sum(axis=1)).clip(0)))
        risks = np.vstack([np.zeros(self.classes), np.cumsum(hazards * free[:-1, None], axis=0)])
        risks[:, self.censored] = free
        return risks
