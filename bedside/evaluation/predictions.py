"""Predictions for patients whom the model had not seen, beside what happened to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bedside.arrays import Flags, Floats, Ints


class Ties(NamedTuple):
    """Scores in rising order, with equal ones taken together."""

    scores: Floats
    # For each prediction, the position of its score.
    ranks: Ints


def ties_of(scores: Floats) -> Ties:
    return Ties(*np.unique(scores, return_inverse=True))


@dataclass(frozen=True, eq=False)
class Predictions:
    # (predictions, classes). Each patient appears once for each repeat.
    probabilities: Floats
    outcomes: Ints
    event: int
    # The Brier score that each prediction would have had from its training rows' base rates.
    base_errors: Floats
    # Predictions that share a code are not independent: one patient's repeats, or one group's rows.
    clusters: Ints
    repeats: int = 1

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def risks(self) -> Floats:
        return np.ascontiguousarray(self.probabilities[:, self.event])

    @cached_property
    def events(self) -> Flags:
        events: Flags = self.outcomes == self.event
        return events

    @cached_property
    def ties(self) -> Ties:
        return ties_of(self.risks)

    @cached_property
    def guesses(self) -> Ints:
        guesses: Ints = self.probabilities.argmax(axis=1)
        return guesses

    @cached_property
    def confusion(self) -> Floats:
        """Shares of the predictions, by true class and then by likeliest class."""
        classes = self.probabilities.shape[1]
        counts = np.bincount(self.outcomes * classes + self.guesses, minlength=classes * classes)
        return counts.reshape(classes, classes) / len(self)

    @cached_property
    def cluster_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.clusters)))

    def take(self, rows: Ints) -> "Predictions":
        return replace(
            self,
            probabilities=self.probabilities[rows],
            outcomes=self.outcomes[rows],
            base_errors=self.base_errors[rows],
            clusters=self.clusters[rows],
        )
