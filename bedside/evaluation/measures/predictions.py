"""Predictions for patients whom the model had not seen, beside what happened to them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bedside.data import Flags, Floats, FollowUp, Ints


class Ties(NamedTuple):
    """The distinct scores in rising order, and each prediction's rank among them."""

    scores: Floats
    # For each prediction, the position of its score.
    ranks: Ints


def ties_of(scores: Floats) -> Ties:
    return Ties(*np.unique(scores, return_inverse=True))


class Timing(NamedTuple):
    """How long each predicted patient was followed, and what was predicted of that time."""

    follow_up: FollowUp
    horizon: float
    # The event's place among the statuses.
    event: int


@dataclass(frozen=True, eq=False)
class HeldOutPredictions:
    """Predicted probabilities and observed outcomes. Every measure weights them by `weights`."""

    # (predictions, classes). Each patient appears once for each repeat.
    probabilities: Floats
    outcomes: Ints
    event: int
    # Each one's Brier score under the null model: its training rows' base rates. None: use this sample's.
    null_errors: Floats | None
    # Predictions that share a code are not independent: one patient's repeats, or one group's rows.
    clusters: Ints
    repeats: int = 1
    timing: Timing | None = None
    # In an enriched sample: how many patients of the population each class's rows stand for.
    class_weights: Floats | None = None

    @classmethod
    def of(cls, risks: Floats, events: Flags | Ints, clusters: Ints | None = None) -> Self:
        """Predictions of two classes, from the event's risks and who had it."""
        clusters = np.arange(len(risks)) if clusters is None else clusters
        return cls(np.column_stack([1 - risks, risks]), events.astype(np.int64), 1, None, clusters)

    @classmethod
    def over_time(
        cls, risks: Floats, follow_up: FollowUp, horizon: float, event: int, clusters: Ints | None = None
    ) -> Self:
        """Predictions of one event by the horizon. A patient with a competing event did not have this one."""
        predictions = cls.of(risks, follow_up.classes_at(horizon) == event, clusters)
        return replace(predictions, timing=Timing(follow_up, horizon, event))

    def __len__(self) -> int:
        return len(self.outcomes)

    @cached_property
    def sampling_weights(self) -> Floats:
        """Each prediction's share of the population, whether or not its outcome is known. They sum to 1."""
        sampling_weights = (
            np.ones(len(self)) if self.class_weights is None else self.class_weights[self.outcomes]
        )
        return sampling_weights / float(sampling_weights.sum())

    @cached_property
    def weights(self) -> Floats:
        """The sampling weights times the inverse probability of censoring weights (IPCW). They sum to 1.

        A patient who was censored before the horizon has a weight of zero.
        """
        if self.timing is None:
            return self.sampling_weights
        follow_up = self.timing.follow_up
        # Where nobody reaches the horizon the last patients stand for it, as on a Kaplan-Meier curve.
        weights = self.sampling_weights * follow_up.weights(min(self.timing.horizon, follow_up.times.max()))
        return weights / float(weights.sum())

    @property
    def reaches_horizon(self) -> bool:
        """Whether follow-up lasts long enough to estimate what had happened by the horizon."""
        if self.timing is None:
            return True
        follow_up = self.timing.follow_up
        return not follow_up.is_lost(self.timing.horizon)[follow_up.times == follow_up.times.max()].any()

    @cached_property
    def known_counts(self) -> Ints:
        """By class, the predictions whose outcome is known."""
        return np.bincount(self.outcomes[self.weights > 0], minlength=self.probabilities.shape[1])

    @property
    def rate(self) -> float:
        """The event's observed rate. Under censoring it is the Aalen-Johansen estimate."""
        return round(float(self.weights @ self.events), 12)

    @property
    def mean_risk(self) -> float:
        return float(self.sampling_weights @ self.risks)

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
    def predicted_classes(self) -> Ints:
        predicted_classes: Ints = self.probabilities.argmax(axis=1)
        return predicted_classes

    @cached_property
    def confusion(self) -> Floats:
        """The confusion matrix, as shares of the predictions: by true class and then by predicted class."""
        classes = self.probabilities.shape[1]
        cells = self.outcomes * classes + self.predicted_classes
        return (
            np.bincount(cells, self.weights, classes * classes).reshape(classes, classes).astype(np.float64)
        )

    @cached_property
    def cluster_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.clusters)))

    def weighted_to(self, prevalence: float | None) -> Self:
        """These predictions, weighted so that the event's rate is `prevalence`: for an enriched sample."""
        if prevalence is None or not 0 < self.rate < 1:
            return self
        is_event = np.arange(self.probabilities.shape[1]) == self.event
        weights = np.where(is_event, prevalence / self.rate, (1 - prevalence) / (1 - self.rate))
        return replace(self, class_weights=weights)

    def take(self, rows: Ints) -> "HeldOutPredictions":
        """Some of the predictions. Their censoring is estimated anew, since it may differ from the rest's."""
        timing = self.timing
        return replace(
            self,
            probabilities=self.probabilities[rows],
            outcomes=self.outcomes[rows],
            null_errors=None if self.null_errors is None else self.null_errors[rows],
            clusters=self.clusters[rows],
            timing=timing and timing._replace(follow_up=timing.follow_up.take(rows)),
        )
