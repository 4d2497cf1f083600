"""The baseline hazard: follow-up cut into steps, with the cohort's own cause-specific hazards in each."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, expm1, log1p, sqrt
from typing import NamedTuple

import numpy as np

from bedside.data import Cohort, Floats, FollowUp, Ints, TimedOutcome
from bedside.kernels.hazards import cumulative_incidence
from bedside.methods.method import RiskCurve
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.sampling import subsample, take_rows
from bedside.methods.probability import EDGE, INTERVAL_Z

# Steps end at the horizons, at these quantiles of the events' times, and evenly up to the last horizon.
_QUANTILES = np.arange(1, 13) / 12
_EVEN_STEPS = 16
# The floor on a cause's risk in one step, which keeps its logarithm finite.
_MIN_RISK = 1e-10
# The share of the events that have happened by `reference_time`. Later, too many patients are censored.
_REFERENCE_QUANTILE = 0.6
# A standard deviation of the log hazard at which an interval already says nothing.
_MAX_STANDARD_ERROR = 5.0


def timed_outcome_of(cohort: Cohort) -> tuple[TimedOutcome, FollowUp]:
    """The outcome and the follow-up of a cohort that is known to be timed."""
    assert isinstance(cohort.schema.outcome, TimedOutcome)
    assert cohort.follow_up is not None
    return cohort.schema.outcome, cohort.follow_up


def step_ends(cohort: Cohort) -> Floats:
    """The rising times at which the steps of a timed cohort's follow-up end."""
    outcome, follow_up = timed_outcome_of(cohort)
    events = follow_up.times[follow_up.statuses != follow_up.censored]
    quantiles = np.quantile(events, _QUANTILES) if len(events) else np.empty(0)
    # The last event's time needs a step only if no horizon takes it in.
    quantiles = _round_up(quantiles[:-1] if events.max(initial=0) <= max(outcome.horizons) else quantiles)
    even = max(outcome.horizons) * np.arange(1, _EVEN_STEPS) / _EVEN_STEPS
    return np.unique(np.concatenate([outcome.horizons, quantiles, even]))


def _round_up(times: Floats) -> Floats:
    """The positive times, rounded up to two significant digits so that none is a patient's own."""
    units = 10.0 ** np.floor(np.log10(times[times > 0]) - 1)
    return np.array([float(f"{time:.2g}") for time in np.ceil(times[times > 0] / units) * units])


def classes_for_screening(cohort: Cohort) -> Cohort:
    """The rows not censored before `reference_time`, with their classes at that time.

    Their rates are biased, but will do to rank variables.
    """
    time = reference_time(cohort)
    follow_up = timed_outcome_of(cohort)[1]
    return take_rows(cohort.classified(follow_up.classes_at(time)), np.flatnonzero(~follow_up.is_lost(time)))


def reference_time(cohort: Cohort) -> float:
    """The time by which 60% of the events had happened, rounded up.

    A patient's class at this time stands for their whole follow-up, where a method needs a class.
    """
    outcome, follow_up = timed_outcome_of(cohort)
    times = follow_up.times[follow_up.statuses == outcome.event_index]
    if not times.any():
        return outcome.horizon
    return float(_round_up(np.quantile(times[times > 0], [_REFERENCE_QUANTILE]))[0])


class Exposure(NamedTuple):
    """Some rows' weighted time at risk, and their events, in each step."""

    # (rows, steps): how much of the step the row was at risk for, times its weight.
    at_risk: Floats
    # The step in which the row's follow-up ended, and its cause there, or −1 for none.
    steps: Ints
    causes: Ints
    weights: Floats

    def events(self, cause: int) -> Floats:
        """(rows, steps): a row's weight in the step where it had this event."""
        events = np.zeros_like(self.at_risk)
        rows = np.flatnonzero(self.causes == cause)
        events[rows, self.steps[rows]] = self.weights[rows]
        return events

    def log_likelihood(self, log_hazard_ratios: Floats, cause: int) -> tuple[float, Floats]:
        """One cause's log partial likelihood, and its gradient in the (rows, steps) log hazard ratios.

        Time is grouped into steps, and the events of a step are tied as in Breslow's approximation.
        """
        events = self.events(cause)
        expected = self.at_risk * np.exp(log_hazard_ratios)
        counts = events.sum(axis=0)
        totals = expected.sum(axis=0) + 1e-300
        value = (events * log_hazard_ratios).sum() - counts @ np.log(totals)
        return float(value), events - expected / totals * counts

    def offsets(self, log_hazard_ratios: Floats, explained: Floats) -> Floats:
        """(causes, steps): the constants that give the rows at risk a mean hazard ratio of 1.

        They centre a regression on the baseline hazard, as Breslow's estimator would. A row takes the share
        `explained`, (rows, causes), of each: none if nothing is known of it. They are found by four Newton
        steps.
        """
        offsets = np.zeros(log_hazard_ratios.shape[1:])
        person_time = self.at_risk.sum(axis=0)
        explained = explained[..., None]
        for _ in range(4):
            expected = self.at_risk[:, None] * np.exp(log_hazard_ratios + explained * offsets)
            total = expected.sum(axis=0) + 1e-9
            moved = (expected * explained).sum(axis=0) + 1e-9
            offsets += np.log((person_time + 1e-9) / total) / (moved / total).clip(0.25)
        return offsets


@dataclass(frozen=True, eq=False)
class BaselineHazard:
    """The cohort's marginal hazards. A patient's are these times exp(their log hazard ratios).

    So the reference is the cohort as a whole, and not a patient whose terms are zero. Log hazard ratios are
    (patients, causes, steps). The causes are the outcome's classes but the last, `event_free`.
    """

    cohort: Cohort
    ends: Floats

    @cached_property
    def horizons(self) -> Ints:
        """The step that ends at each horizon, the main one first."""
        return np.searchsorted(self.ends, timed_outcome_of(self.cohort)[0].horizons)

    @cached_property
    def hazards(self) -> Floats:
        """(causes, steps): each hazard integrated over its step, to match the Aalen-Johansen curve."""
        outcome, follow_up = timed_outcome_of(self.cohort)
        # The base rates count a class that nobody had as half a patient, and so must the curve.
        floors = 0.5 / len(self.cohort) * (self.ends / outcome.horizon).clip(max=1)
        totals = np.maximum(follow_up.incidence(self.ends)[:, :-1].T, floors)
        risks = np.diff(totals, prepend=0).clip(_MIN_RISK)
        early = self.ends <= outcome.horizon
        base_rates = self.cohort.base_rates
        risks[:, early] *= base_rates[:-1, None] / risks[:, early].sum(axis=1, keepdims=True)
        event_free = 1 - risks.sum(axis=0).cumsum()
        event_free = event_free.clip(min(base_rates[-1], 0.5 / len(self.cohort)))
        overall = (-np.diff(np.log(event_free), prepend=0)).clip(_MIN_RISK)
        hazards: Floats = np.ascontiguousarray(overall * risks / risks.sum(axis=0))
        return hazards

    @cached_property
    def time_transform(self) -> Floats:
        """g(t) for each step: the rank of its midpoint among the events' times, scaled from −1 to 1."""
        counts = self._cumulative_events
        time_transform: Floats = (counts[:-1] + counts[1:]) / max(1, counts[-1]) - 1
        return time_transform

    @cached_property
    def hazard_shares(self) -> Floats:
        """(horizons, causes, steps): how each cause's hazard up to each horizon is shared among the steps."""
        hazards = self.hazards * (np.arange(len(self.ends)) <= self.horizons[:, None, None])
        shares: Floats = hazards / hazards.sum(axis=2, keepdims=True)
        return shares

    def case_weights(self, sample: Cohort) -> Floats:
        """(statuses,): the case weight of a row of each status, in a sample that was thinned by status.

        It is the inverse of the sampling fraction, scaled so that the least thinned patients count as one.
        """
        weights = self.cohort.class_counts / sample.class_counts.clip(1)
        scaled: Floats = weights / (weights[sample.outcomes].min() * design_effect(sample))
        return scaled

    def weighted_exposure(self, sample: Cohort) -> Exposure:
        """The exposure of a thinned sample, weighted to stand for the whole cohort."""
        return self.exposure(sample, self.case_weights(sample)[sample.outcomes])

    def sample(self, max_rows: int) -> tuple[Cohort, Exposure]:
        """A sample of about `max_rows` at most, which keeps a rare event whole, and its weighted exposure."""
        sample = subsample(self.cohort, max_rows)
        return sample, self.weighted_exposure(sample)

    def exposure(self, rows: Cohort, weights: Floats | None = None) -> Exposure:
        """The exposure of some of the cohort's rows, or of others like them.

        Time within a step is measured by the rank among the events, so that a heap of events on one day does
        not bias a fit.
        """
        follow_up = timed_outcome_of(rows)[1]
        count = len(self.ends)
        steps = np.searchsorted(self.ends, follow_up.times)
        is_event = (follow_up.statuses != follow_up.censored) & (steps < count)
        before, through = (
            np.searchsorted(self._event_times, follow_up.times, side) for side in ("left", "right")
        )
        inside = np.flatnonzero(steps < count)
        event_rank = np.where(is_event, (before + through) / 2, through)[inside]
        last = steps[inside]
        at_risk = (np.arange(count) < steps[:, None]).astype(np.float64)
        time_at_risk = np.maximum(event_rank - self._cumulative_events[last], 0.5 * is_event[inside])
        at_risk[inside, last] = time_at_risk / np.diff(self._cumulative_events)[last].clip(1)
        weights = np.ones(len(rows)) if weights is None else weights
        return Exposure(
            at_risk * weights[:, None], steps, np.where(is_event, follow_up.statuses, -1), weights
        )

    def curves(self, log_hazard_ratios: Floats) -> Floats:
        """(patients, steps, classes): the cumulative incidences at each step's end, never 0 or 1."""
        return cumulative_incidence(
            self.hazards[:, : log_hazard_ratios.shape[2]].copy(), np.ascontiguousarray(log_hazard_ratios)
        )

    def risk_curve(self, curve: Floats, event: int, variances: Floats) -> RiskCurve:
        """One patient's risks over time, with intervals that are Normal in log(−log(1 − risk)).

        `curve` is (steps, classes), and `variances` are on that scale, at each horizon.
        """
        probabilities = curve[self.horizons]
        intervals = []
        for risk, variance in zip(probabilities[:, event].tolist(), variances.tolist(), strict=True):
            error_factor = exp(INTERVAL_Z * min(sqrt(variance), _MAX_STANDARD_ERROR))
            low, high = (-expm1(log1p(-risk) * factor) for factor in (1 / error_factor, error_factor))
            intervals.append((min(low, risk), max(min(high, 1 - EDGE), risk)))
        shown = len(self._times) - 1
        risks = np.append(0, curve[:shown, self.cohort.schema.outcome.event_index])
        return RiskCurve(probabilities, np.array(intervals), self._times, risks)

    @cached_property
    def variances(self) -> Floats:
        """At each horizon, the variance of the log of the event's Nelson-Aalen cumulative hazard.

        By the delta method it is Σ 1/n² / (Σ 1/n)², over the events, with n at risk. With no event it is
        taken as 2, as for half an event. The rows are taken as independent.
        """
        outcome, follow_up = timed_outcome_of(self.cohort)
        times = np.sort(follow_up.times[follow_up.statuses == outcome.event_index])
        jumps = 1 / follow_up.at_risk(times)
        counts = np.searchsorted(times, outcome.horizons, "right")
        variances: Floats = np.array(
            [(jumps[:n] ** 2).sum() / jumps[:n].sum() ** 2 if n else 2.0 for n in counts]
        )
        return variances

    @cached_property
    def _times(self) -> Floats:
        return np.append(0, self.ends[: self.horizons.max() + 1])

    @cached_property
    def _event_times(self) -> Floats:
        follow_up = timed_outcome_of(self.cohort)[1]
        return np.sort(follow_up.times[follow_up.statuses != follow_up.censored])

    @cached_property
    def _cumulative_events(self) -> Ints:
        """How many events there had been at the start, and by each step's end."""
        return np.append(0, np.searchsorted(self._event_times, self.ends, "right"))
