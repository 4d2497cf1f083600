"""Follow-up cut into steps, with the cohort's own hazards in each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bedside.arrays import Floats, Ints
from bedside.cohort import Cohort
from bedside.follow_up import FollowUp
from bedside.kernels.hazards import accumulate
from bedside.schema import TimedOutcome

# Steps end at the horizons, at these quantiles of the events' times, and evenly up to the last horizon.
_QUANTILES = np.arange(1, 13) / 12
_EVEN_STEPS = 16
# No step is quite safe from any event.
_LEAST_RISK = 1e-10


def timed(cohort: Cohort) -> tuple[TimedOutcome, FollowUp]:
    """The outcome and the follow-up of a cohort that is known to be timed."""
    assert isinstance(cohort.schema.outcome, TimedOutcome)
    assert cohort.follow_up is not None
    return cohort.schema.outcome, cohort.follow_up


def step_ends(cohort: Cohort) -> Floats:
    """Where to cut a timed cohort's follow-up."""
    outcome, follow_up = timed(cohort)
    events = follow_up.times[follow_up.statuses != follow_up.censored]
    quantiles = np.quantile(events, _QUANTILES, method="higher") if len(events) else []
    even = max(outcome.horizons) * np.arange(1, _EVEN_STEPS) / _EVEN_STEPS
    ends = np.unique(np.concatenate([outcome.horizons, quantiles, even]))
    return ends[ends > 0]


@dataclass(frozen=True, eq=False)
class Timeline:
    """A patient's hazards are the cohort's times exp(lifts), so lifts of zero give the cohort's own curve.

    Lifts are (patients, causes, steps). The causes are the outcome's classes but the last, `event_free`.
    """

    cohort: Cohort
    ends: Floats

    @cached_property
    def horizons(self) -> Ints:
        """The step that ends at each horizon, the main one first."""
        return np.searchsorted(self.ends, timed(self.cohort)[0].horizons)

    @cached_property
    def hazards(self) -> Floats:
        """(causes, steps), each summed over its step."""
        outcome, follow_up = timed(self.cohort)
        risks = np.diff(follow_up.incidence(self.ends)[:, :-1].T, prepend=0).clip(_LEAST_RISK)
        # The base rates count a class that nobody had as half a patient, and so must the curve.
        early, base_rates = self.ends <= outcome.horizon, self.cohort.base_rates
        risks[:, early] *= base_rates[:-1, None] / risks[:, early].sum(axis=1, keepdims=True)
        free = 1 - risks.sum(axis=0).cumsum()
        free = free.clip(min(base_rates[-1], 0.5 / len(self.cohort)))
        overall = (-np.diff(np.log(free), prepend=0)).clip(_LEAST_RISK)
        hazards: Floats = np.ascontiguousarray(overall * risks / risks.sum(axis=0))
        return hazards

    @cached_property
    def phases(self) -> Floats:
        """How late each step is among the events, from −1 to 1. Effects drift in step with this."""
        steps, statuses = self.steps(), self.cohort.outcomes
        events = np.bincount(steps[statuses < len(self.hazards)], minlength=len(self.ends))[: len(self.ends)]
        phases: Floats = 2 * (events.cumsum() - events / 2) / max(1, events.sum()) - 1
        return phases

    def steps(self) -> Ints:
        """The step in which each row's follow-up ended, or one past the last."""
        return np.searchsorted(self.ends, timed(self.cohort)[1].times)

    def exposures(self) -> Floats:
        """(rows, steps): how much of each step each row was at risk for.

        Time within a step is told by the events, so a heap of them on one day does not bend the fit.
        """
        follow_up, steps = timed(self.cohort)[1], self.steps()
        is_event = follow_up.statuses != follow_up.censored
        events = np.sort(follow_up.times[is_event])
        before, through = (np.searchsorted(events, follow_up.times, side) for side in ("left", "right"))
        clock = np.where(is_event, (before + through) / 2, through)
        marks = np.append(0, np.searchsorted(events, self.ends, "right"))
        exposures = (np.arange(len(self.ends)) < steps[:, None]).astype(np.float64)
        rows = np.flatnonzero(steps < len(self.ends))
        last = steps[rows]
        exposures[rows, last] = (clock[rows] - marks[last]) / np.diff(marks)[last].clip(1)
        return exposures

    def curves(self, lifts: Floats) -> Floats:
        """(patients, steps, classes): the probabilities at each step's end, never 0 or 1."""
        return accumulate(self.hazards, np.ascontiguousarray(lifts))
