"""The `ensemble` method for a timed outcome: a weighted sum of its members' log hazards."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Member, nest
from bedside.methods.ensemble.boosting import TreePlan, boost_folds, learn_trees
from bedside.methods.ensemble.members import TREES
from bedside.methods.method import Method
from bedside.methods.prepare.sampling import held_out_splits
from bedside.methods.timed.hazards import HazardEstimate, HazardPredictor, Hazards, summed_hazards
from bedside.methods.timed.members import Members, classified, learn_members
from bedside.methods.timed.timeline import Exposure, Timeline, step_ends, telling_time
from bedside.parallel import one_thread

# The members' weights before any data, and the prior standard deviations of their sum and of its sharing.
_EXPECTED_WEIGHTS = np.array([0.7, 0.3, 0.0])
_SUM_DEVIATION = 0.15
_SHARE_DEVIATION = 0.2
_HELD_OUT = 700
# Trees find nothing in fewer rows, and a wider cohort would first have to be screened.
_ROWS_FOR_TREES = 1000
_MAX_VARIABLES_FOR_TREES = 200
# The held-out log likelihood that the trees must gain to be kept.
_MARGIN = 2.0


class TimedEnsemble(Method):
    name: str = "ensemble"

    @one_thread()
    def learn(self, cohort: Cohort) -> Arrays:
        timeline = Timeline(cohort, np.union1d(step_ends(cohort), telling_time(cohort)))
        step = int(np.searchsorted(timeline.ends, telling_time(cohort)))
        learnt = learn_members(timeline, step)
        weights, shifts, trees = _tune(timeline, step, classified(timeline, learnt))
        boosted = learn_trees(classified(timeline, learnt), trees) if trees else {}
        return {"ends": timeline.ends, "weights": weights, "shifts": shifts, **learnt, **nest(TREES, boosted)}

    def restore(self, cohort: Cohort, learnt: Arrays) -> HazardPredictor:
        return HazardPredictor(
            _Pool(Members(Timeline(cohort, learnt["ends"]), learnt), learnt["weights"], learnt["shifts"])
        )


class _Tuning(NamedTuple):
    weights: Floats
    # Added to each cause's lift.
    shifts: Floats
    trees: TreePlan | None


def _tune(timeline: Timeline, step: int, completed: Cohort) -> _Tuning:
    """From rows that the members have not seen. Each fold refits everything."""
    cohort = replace(timeline.cohort, positions=np.arange(len(completed)))
    if len(cohort) < 2:
        return _Tuning(_EXPECTED_WEIGHTS[:2], np.zeros(len(timeline.hazards)), None)
    folds = [
        (Timeline(training, timeline.ends), tested) for training, tested in held_out_splits(cohort, _HELD_OUT)
    ]
    learnt = [dict(learn_members(own, step)) for own, _ in folds]
    plan = None
    if len(cohort) >= _ROWS_FOR_TREES and len(cohort.schema.variables) <= _MAX_VARIABLES_FOR_TREES:
        testeds = (completed.take(tested.positions) for _, tested in folds)
        trainings = (classified(own, arrays) for (own, _), arrays in zip(folds, learnt, strict=True))
        plan, trees = boost_folds([*zip(trainings, testeds, strict=True)])
        for arrays, own_trees in zip(learnt, trees, strict=True):
            arrays |= nest(TREES, own_trees)
    held_out = []
    for (own, tested), arrays in zip(folds, learnt, strict=True):
        members = Members(own, arrays)
        patients = own.cohort.ranges.clip(tested.values)
        additive, shares = members.additive.lifts_and_shares(patients)
        additive -= shares[..., None] * members.uncensored
        held_out.append(np.broadcast_arrays(additive, *members.steady_lifts(patients)))
    exposures = (timeline.exposure(tested) for _, tested in folds)
    lifts = np.concatenate(held_out, axis=1)
    exposure = Exposure(*map(np.concatenate, zip(*exposures, strict=True)))
    best = _fit_weights(lifts[:2], exposure)
    if plan and (boosted := _fit_weights(lifts, exposure)).loss < best.loss - _MARGIN:
        best = boosted
    # A mean of noisy logarithms runs low, most of all for a rare event. The additive model's mean is right.
    pooled = np.tensordot(best.weights, lifts[: len(best.weights)], 1)
    right, found = (summed_hazards(timeline.curves(own)[:, step].mean(axis=0)) for own in (lifts[0], pooled))
    return _Tuning(best.weights, np.log(right / found), plan if len(best.weights) > 2 else None)


class _Fit(NamedTuple):
    weights: Floats
    loss: float


def _fit_weights(lifts: Floats, exposure: Exposure) -> _Fit:
    """The most probable weights, none negative, given (members, rows, causes, steps)."""
    from scipy.optimize import minimize

    count = len(lifts)
    expected = _EXPECTED_WEIGHTS[: len(lifts)]
    precision = (np.eye(count) - 1 / count) / _SHARE_DEVIATION**2 + 1 / _SUM_DEVIATION**2

    def loss(weights: Floats) -> tuple[float, Floats]:
        slope = precision @ (weights - expected)
        pooled = np.tensordot(weights, lifts, 1)
        value = float((weights - expected) @ slope / 2)
        for cause in range(lifts.shape[2]):
            likelihood, slopes = exposure.log_likelihood(pooled[:, cause], cause)
            value -= likelihood
            slope -= np.einsum("rs,mrs->m", slopes, lifts[:, :, cause])
        return value, slope

    found = minimize(loss, expected, jac=True, bounds=[(0, 2)] * count)
    return _Fit(found.x, found.fun)


class _Pool(Hazards):
    def __init__(self, members: Members, weights: Floats, shifts: Floats) -> None:
        self._members = members
        self._weights = weights
        # Only the additive model allows for who was lost, so the rest of the weight borrows that from it.
        self._offsets = (1 - weights[0]) * members.uncensored + shifts[:, None]
        self.timeline = members.additive.timeline
        self.notes = members.additive.notes
        self.columns = members.columns

    def lifts(self, patients: Floats) -> Floats:
        return self._pooled(
            *self._members.additive.lifts_and_shares(patients), self._members.steady_lifts(patients)
        )

    def rough_lifts(self, patients: Floats) -> Floats:
        """The additive model stands in for the forest, which is slow and would echo a row's own outcome."""
        additive, shares = self._members.additive.lifts_and_shares(patients)
        stand_in = additive - shares[..., None] * self._members.uncensored
        return self._pooled(additive, shares, [stand_in, *self._members.tree_lifts(patients)])

    def estimate(self, patient: Floats) -> HazardEstimate:
        event = self.timeline.cohort.schema.outcome.event_index
        additive = self._members.additive.estimate(patient)
        steady = self._members.steady_estimates(patient, event)
        parts = np.zeros((len(patient), len(additive.lifts)))
        strengths = np.zeros(len(patient))
        is_used = np.zeros(len(patient), np.bool_)
        each = [(additive.columns, additive.parts), *((own.columns, own.parts) for own in steady)]
        for weight, (columns, own_parts) in zip(self._weights.tolist(), each, strict=True):
            parts[columns] += weight * own_parts
            is_used[columns] = True
        strengths[additive.columns] = additive.strengths
        lifts = np.array([own.lifts for own in steady])
        apart = (self.timeline.timing[:, event] * additive.lifts[event]).sum(axis=1) - lifts[:, event]
        return HazardEstimate(
            self._pooled(additive.lifts, additive.shares, lifts),
            # How far the other members pull the additive model counts as its error too.
            additive.variances + ((self._weights[1:, None] * apart) ** 2).sum(axis=0),
            np.flatnonzero(is_used),
            parts[is_used],
            strengths[is_used],
            additive.shares,
            {"members": self._shown(additive.lifts, lifts)},
        )

    def turning_points(self, column: int) -> Floats | None:
        return self._members.turning_points(column)

    def _pooled(self, additive: Floats, shares: Floats, steady: Iterable[Floats]) -> Floats:
        first, *others = self._weights.tolist()
        pooled: Floats = first * additive + shares[..., None] * self._offsets
        for weight, lifts in zip(others, steady, strict=True):
            pooled += weight * lifts
        return pooled

    def _shown(self, additive: Floats, steady: Floats) -> list[Member]:
        timeline = self.timeline
        lifts = np.empty((len(self._weights), len(additive), timeline.horizons[0] + 1))
        lifts[0] = additive[:, : lifts.shape[2]]
        lifts[1:] = steady
        classes = timeline.cohort.schema.outcome.classes
        own = timeline.curves(lifts)[:, -1].tolist()
        return [
            {"method": name, "weight": weight, "probabilities": dict(zip(classes, chances, strict=True))}
            for name, weight, chances in zip(self._members.names, self._weights.tolist(), own, strict=True)
        ]
