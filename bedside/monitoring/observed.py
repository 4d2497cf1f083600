"""Predictions beside their recorded outcomes: which may be judged yet, their figures, and their alarm."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from bedside.data import Flags, Floats, FollowUp, Ints, Outcome, TimedOutcome
from bedside.evaluation import HeldOutPredictions, Metrics, metrics_of
from bedside.monitoring.calibration import Change, find_drift

Key = TypeVar("Key")

_METRICS = ("auc", "brier", "log_loss", "observed_expected", "calibration_intercept", "calibration_slope")
_MAX_PERIODS = 12
_MIN_IN_A_PERIOD = 100
# Fewer rows than this may be in order by chance.
MIN_SORTED = 50


class Figures(TypedDict):
    """`observed` is the event's rate, allowing for censoring, and `expected` the mean risk."""

    patients: int
    observed: float | None
    expected: float
    metrics: Metrics


@dataclass(frozen=True, eq=False)
class ObservedEpisodes:
    """Predictions that opened an episode, in the order of asking, each with its outcome."""

    outcome: Outcome
    ids: NDArray[np.object_]
    asked_at: Floats
    versions: Ints
    risks: Floats
    # Positions in `outcome.statuses`.
    statuses: Ints
    # The follow-up, or NaN unless the outcome is timed.
    times: Floats
    treated: Flags

    def __len__(self) -> int:
        return len(self.risks)

    def take(self, rows: Ints | Flags | slice) -> Self:
        return replace(self, **{each.name: getattr(self, each.name)[rows] for each in fields(self)[1:]})

    def predictions(self) -> HeldOutPredictions:
        outcome = self.outcome
        if not isinstance(outcome, TimedOutcome):
            return HeldOutPredictions.of(self.risks, self.statuses == outcome.event_index)
        follow_up = FollowUp(self.times, self.statuses, outcome.censored_index, len(outcome.classes))
        return HeldOutPredictions.over_time(self.risks, follow_up, outcome.horizon, outcome.event_index)

    def figures(self, names: Sequence[str] | None = None) -> Figures:
        predictions = self.predictions()
        is_known = predictions.reaches_horizon
        names = names or ((*_METRICS, "concordance") if predictions.timing else _METRICS)
        return {
            "patients": len(self),
            "observed": predictions.rate if is_known else None,
            "expected": predictions.mean_risk,
            "metrics": metrics_of(predictions, names) if is_known else {},
        }

    def periods(self, smallest_group: int) -> Iterator[Self]:
        """Runs of about equal size, in order."""
        count = min(_MAX_PERIODS, max(1, len(self) // max(_MIN_IN_A_PERIOD, smallest_group)))
        return (self.take(rows) for rows in np.array_split(np.arange(len(self)), count))

    def watched(self, owed: int) -> Self:
        """Those whom the calibration alarm can follow, in its order. `owed` outcomes have yet to come."""
        # An alert that works lowers the risk of those who are treated.
        watched = self.take(~self.treated)._unsorted()._without_early_events(owed)
        return watched if len(watched) and watched.predictions().reaches_horizon else self.take(slice(0))

    def drift(self) -> tuple[Change, Self] | None:
        """The calibration alarm among these, with the patients since the change."""
        if not len(self):
            return None
        predictions = self.predictions()
        drift = find_drift(predictions.risks, predictions.events, predictions.weights)
        return drift and (drift.change, self.take(slice(drift.start, None)))

    def _unsorted(self) -> Self:
        """A batch's rows were asked at once. If its file was sorted by outcome, their order says nothing."""
        order = np.arange(len(self))
        _, starts, sizes = np.unique(self.asked_at, return_index=True, return_counts=True)
        for start, size in zip(starts[sizes >= MIN_SORTED], sizes[sizes >= MIN_SORTED], strict=True):
            rows = slice(start, start + size)
            statuses = self.statuses[rows]
            times = self.times[rows]
            if np.count_nonzero(np.diff(statuses)) < len(self.outcome.statuses) or is_sorted(times):
                np.random.default_rng(0).shuffle(order[rows])
        return self.take(order)

    def _without_early_events(self, owed: int) -> Self:
        """Events are reported sooner than the rest. A last run of them waits for those that are owed."""
        if not owed or not len(self) or isinstance(self.outcome, TimedOutcome):
            return self
        settled = int(np.flatnonzero(np.append(True, self.statuses != self.outcome.event_index))[-1])
        run = len(self) - settled
        expected = (owed + run) * self.risks.mean()
        # More than those patients could well have had between them is no matter of reporting.
        return self.take(slice(settled)) if run <= 2 * expected + 3 * np.sqrt(expected) else self


def is_sorted(values: Floats) -> bool:
    """Whether the values only rise or only fall, and do one of the two."""
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps > 0).any() != (steps < 0).any())


def suppress_small_groups(groups: dict[Key, Flags], smallest_group: int) -> dict[Key, Flags]:
    """The groups that may be shown beside their total: none that is small, nor one found by subtraction."""
    sizes = {key: int(members.sum()) for key, members in groups.items() if members.any()}
    withheld = 0
    for key in sorted(sizes, key=sizes.__getitem__):
        if sizes[key] < smallest_group or 0 < withheld < smallest_group:
            withheld += sizes.pop(key)
    return {key: groups[key] for key in sizes}
