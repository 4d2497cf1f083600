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
from bedside.methods.timed.baseline import BaselineHazard, Exposure, reference_time, step_ends
from bedside.methods.timed.hazards import HazardEstimate, HazardModel, HazardPredictor, cumulative_hazards
from bedside.methods.timed.members import TimedMembers, classified, learn_timed_members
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
_MIN_GAIN = 2.0


class TimedEnsemble(Method):
    name: str = "ensemble"

    @one_thread()
    def learn(self, cohort: Cohort) -> Arrays:
        baseline = BaselineHazard(cohort, np.union1d(step_ends(cohort), reference_time(cohort)))
        step = int(np.searchsorted(baseline.ends, reference_time(cohort)))
        learnt = learn_timed_members(baseline, step)
        weights, shifts, trees = _tune(baseline, step, classified(baseline, learnt))
        boosted = learn_trees(classified(baseline, learnt), trees) if trees else {}
        return {"ends": baseline.ends, "weights": weights, "shifts": shifts, **learnt, **nest(TREES, boosted)}

    def restore(self, cohort: Cohort, learnt: Arrays) -> HazardPredictor:
        return HazardPredictor(
            _Pool(
                TimedMembers(BaselineHazard(cohort, learnt["ends"]), learnt),
                learnt["weights"],
                learnt["shifts"],
            )
        )


class _Tuning(NamedTuple):
    weights: Floats
    # Added to each cause's lift.
    shifts: Floats
    trees: TreePlan | None


def _tune(baseline: BaselineHazard, step: int, imputed: Cohort) -> _Tuning:
    """From rows that the members have not seen. Each fold refits everything."""
    cohort = replace(baseline.cohort, positions=np.arange(len(imputed)))
    if len(cohort) < 2:
        return _Tuning(_EXPECTED_WEIGHTS[:2], np.zeros(len(baseline.hazards)), None)
    folds = [
        (BaselineHazard(training, baseline.ends), tested)
        for training, tested in held_out_splits(cohort, _HELD_OUT)
    ]
    learnt = [dict(learn_timed_members(own, step)) for own, _ in folds]
    plan = None
    if len(cohort) >= _ROWS_FOR_TREES and len(cohort.schema.variables) <= _MAX_VARIABLES_FOR_TREES:
        testeds = (imputed.take(tested.positions) for _, tested in folds)
        trainings = (classified(own, arrays) for (own, _), arrays in zip(folds, learnt, strict=True))
        plan, trees = boost_folds([*zip(trainings, testeds, strict=True)])
        for arrays, own_trees in zip(learnt, trees, strict=True):
            arrays |= nest(TREES, own_trees)
    held_out = []
    for (own, tested), arrays in zip(folds, learnt, strict=True):
        members = TimedMembers(own, arrays)
        patients = own.cohort.ranges.clip(tested.values)
        additive, explained = members.additive.ratios_and_explained(patients)
        additive -= explained[..., None] * members.uncensored
        held_out.append(np.broadcast_arrays(additive, *members.constant_log_hazard_ratios(patients)))
    exposures = (baseline.exposure(tested) for _, tested in folds)
    log_hazard_ratios = np.concatenate(held_out, axis=1)
    exposure = Exposure(*map(np.concatenate, zip(*exposures, strict=True)))
    best = _fit_weights(log_hazard_ratios[:2], exposure)
    if plan and (boosted := _fit_weights(log_hazard_ratios, exposure)).loss < best.loss - _MIN_GAIN:
        best = boosted
    # A mean of noisy logarithms runs low, most of all for a rare event. The additive model's mean is right.
    pooled = np.tensordot(best.weights, log_hazard_ratios[: len(best.weights)], 1)
    right, found = (
        cumulative_hazards(baseline.curves(own)[:, step].mean(axis=0))
        for own in (log_hazard_ratios[0], pooled)
    )
    return _Tuning(best.weights, np.log(right / found), plan if len(best.weights) > 2 else None)


class _Fit(NamedTuple):
    weights: Floats
    loss: float


def _fit_weights(log_hazard_ratios: Floats, exposure: Exposure) -> _Fit:
    """The most probable weights, none negative, given (members, rows, causes, steps)."""
    from scipy.optimize import minimize

    count = len(log_hazard_ratios)
    expected = _EXPECTED_WEIGHTS[: len(log_hazard_ratios)]
    precision = (np.eye(count) - 1 / count) / _SHARE_DEVIATION**2 + 1 / _SUM_DEVIATION**2

    def loss(weights: Floats) -> tuple[float, Floats]:
        slope = precision @ (weights - expected)
        pooled = np.tensordot(weights, log_hazard_ratios, 1)
        value = float((weights - expected) @ slope / 2)
        for cause in range(log_hazard_ratios.shape[2]):
            likelihood, slopes = exposure.log_likelihood(pooled[:, cause], cause)
            value -= likelihood
            slope -= np.einsum("rs,mrs->m", slopes, log_hazard_ratios[:, :, cause])
        return value, slope

    found = minimize(loss, expected, jac=True, bounds=[(0, 2)] * count)
    return _Fit(found.x, found.fun)


class _Pool(HazardModel):
    def __init__(self, members: TimedMembers, weights: Floats, shifts: Floats) -> None:
        self._members = members
        self._weights = weights
        # Only the additive model allows for who was lost, so the rest of the weight borrows that from it.
        self._offsets = (1 - weights[0]) * members.uncensored + shifts[:, None]
        self.baseline = members.additive.baseline
        self.notes = members.additive.notes
        self.columns = members.columns

    def log_hazard_ratios(self, patients: Floats) -> Floats:
        return self._pooled(
            *self._members.additive.ratios_and_explained(patients),
            self._members.constant_log_hazard_ratios(patients),
        )

    def approximate_log_hazard_ratios(self, patients: Floats) -> Floats:
        """The additive model stands in for the forest, which is slow and would echo a row's own outcome."""
        additive, explained = self._members.additive.ratios_and_explained(patients)
        stand_in = additive - explained[..., None] * self._members.uncensored
        return self._pooled(additive, explained, [stand_in, *self._members.tree_log_hazard_ratios(patients)])

    def estimate(self, patient: Floats) -> HazardEstimate:
        event = self.baseline.cohort.schema.outcome.event_index
        additive = self._members.additive.estimate(patient)
        constant = self._members.constant_estimates(patient, event)
        parts = np.zeros((len(patient), len(additive.log_hazard_ratios)))
        importances = np.zeros(len(patient))
        is_used = np.zeros(len(patient), np.bool_)
        each = [(additive.columns, additive.parts), *((own.columns, own.parts) for own in constant)]
        for weight, (columns, own_parts) in zip(self._weights.tolist(), each, strict=True):
            parts[columns] += weight * own_parts
            is_used[columns] = True
        importances[additive.columns] = additive.importances
        log_hazard_ratios = np.array([own.log_hazard_ratios for own in constant])
        apart = (self.baseline.hazard_shares[:, event] * additive.log_hazard_ratios[event]).sum(
            axis=1
        ) - log_hazard_ratios[:, event]
        return HazardEstimate(
            self._pooled(additive.log_hazard_ratios, additive.explained, log_hazard_ratios),
            # How far the other members pull the additive model counts as its error too.
            additive.variances + ((self._weights[1:, None] * apart) ** 2).sum(axis=0),
            np.flatnonzero(is_used),
            parts[is_used],
            importances[is_used],
            additive.explained,
            {"members": self._shown(additive.log_hazard_ratios, log_hazard_ratios)},
        )

    def turning_points(self, column: int) -> Floats | None:
        return self._members.turning_points(column)

    def _pooled(self, additive: Floats, explained: Floats, constant: Iterable[Floats]) -> Floats:
        first, *others = self._weights.tolist()
        pooled: Floats = first * additive + explained[..., None] * self._offsets
        for weight, log_hazard_ratios in zip(others, constant, strict=True):
            pooled += weight * log_hazard_ratios
        return pooled

    def _shown(self, additive: Floats, constant: Floats) -> list[Member]:
        baseline = self.baseline
        log_hazard_ratios = np.empty((len(self._weights), len(additive), baseline.horizons[0] + 1))
        log_hazard_ratios[0] = additive[:, : log_hazard_ratios.shape[2]]
        log_hazard_ratios[1:] = constant
        classes = baseline.cohort.schema.outcome.classes
        own = baseline.curves(log_hazard_ratios)[:, -1].tolist()
        return [
            {"method": name, "weight": weight, "probabilities": dict(zip(classes, chances, strict=True))}
            for name, weight, chances in zip(self._members.names, self._weights.tolist(), own, strict=True)
        ]
