"""Ridge Cox regression, with one hazard for each cause."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Outcome, TimedOutcome, nest, unnest
from bedside.errors import BadInput
from bedside.methods.baselines.design import Design
from bedside.methods.method import Coefficient, Method
from bedside.methods.prepare.sampling import held_out_splits
from bedside.methods.prepare.screen import screen_variables, screening_notes
from bedside.methods.timed.hazards import HazardEstimate, HazardPredictor, Hazards, summed_out
from bedside.methods.timed.timeline import Timeline, class_at, step_ends, telling_time, timed_outcome_of
from bedside.parallel import one_thread

MAX_VARIABLES = 200
MAX_ROWS = 30_000
# The strongest is first, so that each fit starts near its answer.
PENALTIES: Floats = np.geomspace(3000, 0.3, 9)
# The solver's time goes by the distinct times, so closer ones are tied.
_MAX_TIMES = 64
_MAX_STEPS = 25


class Cox(Method):
    """Cox regression for a time to an event, with a ridge penalty chosen by cross-validation."""

    name: Literal["cox"] = "cox"

    def check(self, outcome: Outcome) -> None:
        if not isinstance(outcome, TimedOutcome):
            raise BadInput(
                "cox needs a time to an event. Give the cohort's time column and a horizon, or use logistic.",
                "method",
            )

    @one_thread()
    def learn(self, cohort: Cohort) -> Arrays:
        timeline = Timeline(cohort, step_ends(cohort))
        sample, exposure = timeline.sample(MAX_ROWS)
        design = _design(sample)
        terms = design.at(sample.values)[0]
        fits = [
            list(_regress(terms, sample, exposure.weights, cause, PENALTIES[: best + 1]))[-1]
            for cause, best in enumerate(_best_penalties(sample, timeline))
        ]
        events = exposure.events(cohort.schema.outcome.event_index).sum(axis=1)
        learnt = {
            "ends": timeline.ends,
            **nest("design", design.arrays()),
            "coefficients": np.array([coefficients for coefficients, _ in fits]),
            "covariance": fits[cohort.schema.outcome.event_index][1],
            "centre": events @ terms / max(1, events.sum()),
            "offsets": np.zeros_like(timeline.hazards),
        }
        learnt["offsets"] = exposure.offsets(*_CoxHazards(timeline, learnt).lifts_and_shares(sample.values))
        return learnt

    def restore(self, cohort: Cohort, learnt: Arrays) -> HazardPredictor:
        return HazardPredictor(_CoxHazards(Timeline(cohort, learnt["ends"]), learnt))


def _design(cohort: Cohort) -> Design:
    return Design.of(cohort, screen_variables(class_at(cohort, telling_time(cohort)), MAX_VARIABLES))


def _best_penalties(sample: Cohort, timeline: Timeline) -> list[int]:
    """For each cause, the place of the penalty with the best held-out partial likelihood."""
    likelihoods = np.zeros((len(timeline.hazards), len(PENALTIES)))
    for training, tested in held_out_splits(sample) if len(sample) > 1 else ():
        design = _design(training)
        exposure = timeline.exposure(tested)
        terms, patients = (design.at(training.ranges.clip(rows.values))[0] for rows in (training, tested))
        for cause, own in enumerate(likelihoods):
            fits = _regress(terms, training, np.ones(len(training)), cause, PENALTIES)
            own += [exposure.log_likelihood((patients @ slopes)[:, None], cause)[0] for slopes, _ in fits]
    return [*likelihoods.argmax(axis=1).tolist()]


def _regress(
    terms: Floats, cohort: Cohort, weights: Floats, cause: int, penalties: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Each penalty's coefficients and their covariance. statsmodels' own ridge fit is too slow to tune."""
    from statsmodels.duration.hazard_regression import PHReg

    (outcome, follow_up) = timed_outcome_of(cohort)
    slopes = np.zeros(terms.shape[1])
    identity = np.eye(terms.shape[1])
    # Hazards need then be proportional only over the time that is asked about, if that holds enough events.
    until = max(*outcome.horizons, telling_time(cohort))
    is_event = follow_up.classes_at(until) == cause
    if not is_event.any() or not terms.size:
        yield from ((slopes, identity / penalty) for penalty in penalties)
        return
    ties = np.quantile(follow_up.times[is_event], np.arange(_MAX_TIMES) / _MAX_TIMES, method="lower")
    times = np.searchsorted(np.append(ties, np.nextafter(until, np.inf)), follow_up.times, side="right")
    model = PHReg(times, terms, is_event, offset=np.log(weights), ties="efron")
    for penalty in penalties:
        covariance = np.linalg.inv(penalty * identity - model.hessian(slopes))
        for _ in range(_MAX_STEPS):
            change = covariance @ (model.score(slopes) - penalty * slopes)
            longest = np.abs(terms @ change).max()
            slopes = slopes + change / max(1, longest)
            if longest < 1e-3:
                break
            if longest > 0.5:
                covariance = np.linalg.inv(penalty * identity - model.hessian(slopes))
        yield slopes, covariance


class _CoxHazards(Hazards):
    def __init__(self, timeline: Timeline, learnt: Arrays) -> None:
        self.timeline = timeline
        self.notes = screening_notes(timeline.cohort, MAX_VARIABLES)
        self._design = Design(**unnest("design", learnt))
        self.columns = np.unique(self._design.columns)
        self._slopes = learnt["coefficients"].T
        self._covariance = learnt["covariance"]
        self._offsets = learnt["offsets"]
        self._centre = learnt["centre"]
        self._all_unknown = self._terms(np.full((1, timeline.cohort.values.shape[1]), np.nan))[1].clip(1e-300)

    def lifts(self, patients: Floats) -> Floats:
        return self.lifts_and_shares(patients)[0]

    def lifts_and_shares(self, patients: Floats) -> tuple[Floats, Floats]:
        return self._lifts(*self._terms(patients))

    def estimate(self, patient: Floats) -> HazardEstimate:
        terms, variances = self._terms(patient[None])
        design = self._design
        is_known = ~self._design.is_unknown(patient[None])[0]
        columns, places = np.unique(design.columns[is_known], return_inverse=True)
        parts = np.zeros((len(columns), self._slopes.shape[1]))
        np.add.at(parts, places, terms[0, is_known, None] * design.implied(is_known, self._slopes))
        parts *= summed_out(self.timeline, self.timeline.timing[0], variances[0]).sum(axis=1)
        strengths = design.variances * (self._slopes**2).sum(axis=1)
        variance = np.einsum("i,ij,j", terms[0] - self._centre, self._covariance, terms[0] - self._centre)
        lifts, shares = self._lifts(terms, variances)
        return HazardEstimate(
            lifts[0],
            np.full(len(self.timeline.horizons), variance),
            columns,
            parts,
            np.bincount(places, strengths[is_known], len(columns)).astype(np.float64),
            shares[0],
            {},
        )

    def turning_points(self, column: int) -> Floats | None:
        """With one cause the risk runs one way. A competing one can turn it anywhere."""
        return np.empty(0) if self._slopes.shape[1] == 1 else None

    def coefficients(self) -> list[Coefficient]:
        """Of the event's own hazard."""
        schema = self.timeline.cohort.schema
        return self._design.coefficients(
            schema, self._slopes[:, schema.outcome.event_index], self._covariance
        )

    def _terms(self, patients: Floats) -> tuple[Floats, Floats]:
        """The terms, and the (patients, causes) variance that the unknown ones leave."""
        each = [self._design.at(patients, slopes[:, None]) for slopes in self._slopes.T]
        return each[0][0], np.column_stack([variances for _, variances in each])

    def _lifts(self, terms: Floats, variances: Floats) -> tuple[Floats, Floats]:
        scores = np.einsum("rt,tk->rk", terms, self._slopes)
        shares = 1 - variances / self._all_unknown
        lifts = summed_out(self.timeline, scores[..., None], variances)
        return lifts + shares[..., None] * self._offsets, shares
