"""The `ensemble` method for a timed outcome: a weighted sum of its members' log hazard ratios."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, nest, unnest
from bedside.methods.contributions import logarithmic_mean
from bedside.methods.ensemble.boosting import BoostedPredictor, TreePlan, boost_folds, learn_trees
from bedside.methods.ensemble.members import (
    ADDITIVE,
    FOREST,
    TREES,
    MemberModel,
    learn_forest,
    turning_points,
)
from bedside.methods.ensemble.stacking import (
    MIN_GAIN,
    WeightFit,
    member_entries,
    most_probable_weights,
    pooled_contributions,
    weight_precision,
)
from bedside.methods.method import Method
from bedside.methods.paths.forest import PathForest
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.row_keys import Purpose
from bedside.methods.prepare.sampling import held_out_splits, random_rows
from bedside.methods.timed.additive import AdditiveHazards, learn_additive
from bedside.methods.timed.baseline import BaselineHazard, Exposure, reference_time, step_ends
from bedside.methods.timed.hazards import (
    HazardEstimate,
    HazardModel,
    HazardPredictor,
    cumulative_hazards,
    impute_classes,
)
from bedside.parallel import one_thread

_PATHS = 40
_CORRECTION_ROWS = 10_000
# The cohort's rates are mixed into a member's, since the log of a pure group's hazard is too extreme.
_BASE_RATE_SHARE = 0.03


def _learn_members(baseline: BaselineHazard, step: int) -> Arrays:
    """The arrays of every member but the trees. The forest learns each row's class at the end of `step`."""
    additive = learn_additive(baseline)
    hazards = AdditiveHazards.restore(baseline, additive)
    learnt: Arrays = {
        "classes": impute_classes(hazards, step).astype(np.int16),
        "uncensored": _censoring_correction(hazards),
    }
    return {
        **learnt,
        **nest(ADDITIVE, additive),
        **nest(FOREST, learn_forest(classified(baseline, learnt), _PATHS)),
    }


def classified(baseline: BaselineHazard, learnt: Arrays) -> Cohort:
    """The cohort as the forest and the trees see it."""
    return baseline.cohort.classified(learnt["classes"].astype(np.int64))


def _censoring_correction(hazards: HazardModel) -> Floats:
    """(causes, steps): the log hazard ratios of the cohort as a whole, had nobody been censored.

    This is direct standardisation: the model's hazards, averaged over the rows that it expects to be at risk.
    They are near zero unless censoring depends on the variables, which biases the baseline hazard.
    """
    baseline = hazards.baseline
    rows = random_rows(baseline.cohort, _CORRECTION_ROWS, Purpose.TESTING)
    log_hazard_ratios = hazards.log_hazard_ratios(baseline.cohort.values[rows])
    event_free = baseline.curves(log_hazard_ratios)[:, None, :, -1]
    at_risk = event_free - np.diff(event_free, prepend=1) / 2
    censoring_correction: Floats = np.log(
        (at_risk * np.exp(log_hazard_ratios)).sum(axis=0) / at_risk.sum(axis=0)
    )
    return censoring_correction


class _ConstantEstimate(NamedTuple):
    """What a model of the class says of one patient's hazards. It is the same in every step."""

    # (causes, 1)
    log_hazard_ratios: Floats
    columns: Ints
    # (columns, causes)
    contributions: Floats
    # Of the event's log hazard ratio.
    standard_error: float


class _TimedMembers:
    """The additive hazard model, and the members that model each row's class at one time."""

    def __init__(self, baseline: BaselineHazard, learnt: Arrays) -> None:
        self.additive = AdditiveHazards.restore(baseline, unnest(ADDITIVE, learnt))
        self.censoring_correction = learnt["uncensored"]
        cohort = classified(baseline, learnt)
        self._forest = PathForest().restore(cohort, unnest(FOREST, learnt))
        self._models: dict[str, MemberModel] = {FOREST: self._forest}
        self.columns = np.union1d(self.additive.columns, self._forest.used_columns)
        self._trees = BoostedPredictor(cohort, trees) if (trees := unnest(TREES, learnt)) else None
        if self._trees:
            self._models[TREES] = self._trees
            self.columns = np.union1d(self.columns, self._trees.grid.bins.columns)
        self.names = (ADDITIVE, *self._models)
        self._base_rates = cohort.base_rates
        self._base_hazards = cumulative_hazards(cohort.base_rates)

    def constant_log_hazard_ratios(self, patients: Floats) -> Floats:
        """(members but the additive one, patients, causes, 1)."""
        return self._log_hazard_ratios(
            np.array([model.probabilities(patients) for model in self._models.values()])
        )

    def tree_log_hazard_ratios(self, patients: Floats) -> list[Floats]:
        """The trees' log hazard ratios, in a list that is empty if there are no trees."""
        return [self._log_hazard_ratios(self._trees.probabilities(patients))] if self._trees else []

    def turning_points(self, column: int) -> Floats:
        return turning_points(self.additive.turning_points(column), self._forest, self._trees, column)

    def constant_estimates(self, patient: Floats, event: int) -> list[_ConstantEstimate]:
        estimates = []
        for model in self._models.values():
            probabilities, standard_error, (columns, log_odds_ratios) = model.estimate(patient, event)
            # The odds of an event change by more than its hazard does, since it can happen only once.
            overall = logarithmic_mean(cumulative_hazards(probabilities), self._base_hazards).sum()
            scale = -np.expm1(-overall) / overall
            contributions = (log_odds_ratios[:, :-1] - log_odds_ratios[:, -1:]) * scale
            estimates.append(
                _ConstantEstimate(
                    self._log_hazard_ratios(probabilities), columns, contributions, standard_error * scale
                )
            )
        return estimates

    def _log_hazard_ratios(self, probabilities: Floats) -> Floats:
        floored = probabilities + _BASE_RATE_SHARE * (self._base_rates - probabilities)
        return np.log(cumulative_hazards(floored) / self._base_hazards)[..., None]


# The prior of the weights of the additive model, the forest and the trees. See `weight_precision`.
_PRIOR_WEIGHTS = np.array([0.7, 0.3, 0.1])
_SUM_DEVIATION = 0.15
# In a cohort of 500 patients and one of 5,000. With more, one member is likelier to be far ahead.
_SHARE_DEVIATIONS = (0.2, 0.45)
_MAX_WEIGHT = 2
_HELD_OUT_ROWS = 700
# Trees find nothing in fewer rows, and a wider cohort would first have to be screened.
_MIN_ROWS_FOR_TREES = 1000
_MAX_VARIABLES_FOR_TREES = 200
# The interval adds two allowances to the additive model's variance. Weight on the forest and the trees says
# that its form is wrong, and brings in the forest's variance. A product stands for an interaction of unknown
# shape, so a share of its variance counts as error. Both were set on made-up cohorts with known risks.
_FOREST_VARIANCE = 0.8
_INTERACTION_VARIANCE = 0.11


class TimedEnsemble(Method):
    name: str = "ensemble"

    @one_thread()
    def learn(self, cohort: Cohort) -> Arrays:
        baseline = BaselineHazard(cohort, np.union1d(step_ends(cohort), reference_time(cohort)))
        step = int(np.searchsorted(baseline.ends, reference_time(cohort)))
        learnt = _learn_members(baseline, step)
        weights, shifts, trees = _tune(baseline, step, classified(baseline, learnt))
        boosted = learn_trees(classified(baseline, learnt), trees) if trees else {}
        tree_based_share = weights[1:].sum() / max(weights.sum(), 1e-9)
        return {
            "ends": baseline.ends,
            "weights": weights,
            "shifts": shifts,
            "variances": np.array([_FOREST_VARIANCE * tree_based_share, _INTERACTION_VARIANCE]),
            **learnt,
            **nest(TREES, boosted),
        }

    def restore(self, cohort: Cohort, learnt: Arrays) -> HazardPredictor:
        return HazardPredictor(
            _Pool(
                _TimedMembers(BaselineHazard(cohort, learnt["ends"]), learnt),
                learnt["weights"],
                learnt["shifts"],
                # A model from before 0.3.0 has neither allowance.
                learnt.get("variances", np.zeros(2)),
            )
        )


class _Tuning(NamedTuple):
    weights: Floats
    # Added to each cause's log hazard ratio, to calibrate the mean risk.
    shifts: Floats
    trees: TreePlan | None


def _tune(baseline: BaselineHazard, step: int, imputed: Cohort) -> _Tuning:
    """The members' weights and the trees' size, by inner cross-validation. Each fold refits everything."""
    cohort = replace(baseline.cohort, positions=np.arange(len(imputed)))
    if len(cohort) < 2:
        return _Tuning(_PRIOR_WEIGHTS[:2], np.zeros(len(baseline.hazards)), None)
    folds = [
        (BaselineHazard(training, baseline.ends), tested)
        for training, tested in held_out_splits(cohort, _HELD_OUT_ROWS)
    ]
    learnt = [dict(_learn_members(own, step)) for own, _ in folds]
    plan = None
    repeats = design_effect(cohort)
    if (
        len(cohort) / repeats >= _MIN_ROWS_FOR_TREES
        and len(cohort.schema.variables) <= _MAX_VARIABLES_FOR_TREES
    ):
        tested_folds = (imputed.take(tested.positions) for _, tested in folds)
        training_folds = (classified(own, arrays) for (own, _), arrays in zip(folds, learnt, strict=True))
        plan, trees = boost_folds([*zip(training_folds, tested_folds, strict=True)])
        for arrays, own_trees in zip(learnt, trees, strict=True):
            arrays |= nest(TREES, own_trees)
    held_out = []
    for (own, tested), arrays in zip(folds, learnt, strict=True):
        members = _TimedMembers(own, arrays)
        patients = own.cohort.ranges.clip(tested.values)
        additive, explained = members.additive.ratios_and_explained(patients)
        additive -= explained[..., None] * members.censoring_correction
        held_out.append(np.broadcast_arrays(additive, *members.constant_log_hazard_ratios(patients)))
    exposures = (baseline.exposure(tested, np.full(len(tested), 1 / repeats)) for _, tested in folds)
    log_hazard_ratios = np.concatenate(held_out, axis=1)
    exposure = Exposure(*map(np.concatenate, zip(*exposures, strict=True)))
    deviation = float(np.interp(np.log(len(cohort) / repeats), np.log([500, 5000]), _SHARE_DEVIATIONS))
    best = _fit_weights(log_hazard_ratios[:2], exposure, deviation)
    if plan:
        with_trees = _fit_weights(log_hazard_ratios, exposure, deviation)
        if with_trees.log_posterior > best.log_posterior + MIN_GAIN:
            best = with_trees
    # A mean of noisy logarithms runs low, most of all for a rare event. The additive model's mean is right.
    pooled = np.tensordot(best.weights, log_hazard_ratios[: len(best.weights)], 1)
    target, found = (
        cumulative_hazards(baseline.curves(own)[:, step].mean(axis=0))
        for own in (log_hazard_ratios[0], pooled)
    )
    return _Tuning(best.weights, np.log(target / found), plan if len(best.weights) > 2 else None)


def _fit_weights(log_hazard_ratios: Floats, exposure: Exposure, share_deviation: float) -> WeightFit:
    """The most probable weights, by the partial likelihood of (members, rows, causes, steps) predictions."""

    def log_likelihood(weights: Floats) -> tuple[float, Floats]:
        pooled = np.tensordot(weights, log_hazard_ratios, 1)
        total = 0.0
        gradient = np.zeros(len(weights))
        for cause in range(pooled.shape[1]):
            value, residuals = exposure.log_likelihood(pooled[:, cause], cause)
            total += value
            gradient += np.einsum("rs,mrs->m", residuals, log_hazard_ratios[:, :, cause])
        return total, gradient

    count = len(log_hazard_ratios)
    precision = weight_precision(count, _SUM_DEVIATION, share_deviation)
    return most_probable_weights(
        log_likelihood, _PRIOR_WEIGHTS[:count], precision, [(0, _MAX_WEIGHT)] * count
    )


class _Pool(HazardModel):
    """The weighted sum of the members' log hazard ratios."""

    def __init__(
        self, members: _TimedMembers, weights: Floats, shifts: Floats, variance_multipliers: Floats
    ) -> None:
        self._members = members
        self._weights = weights
        self._forest_multiplier = variance_multipliers[0]
        self._interaction_variance = variance_multipliers[1] * members.additive.interaction_variance
        # Only the additive model allows for dependent censoring, so the other members borrow its correction.
        self._offsets = (1 - weights[0]) * members.censoring_correction + shifts[:, None]
        self.baseline = members.additive.baseline
        self.notes = members.additive.notes
        self.columns = members.columns

    def log_hazard_ratios(self, patients: Floats) -> Floats:
        return self._pooled(
            *self._members.additive.ratios_and_explained(patients),
            self._members.constant_log_hazard_ratios(patients),
        )

    def approximate_log_hazard_ratios(self, patients: Floats) -> Floats:
        """The pool with the additive model in place of the forest, which is slow and overfits past rows."""
        additive, explained = self._members.additive.ratios_and_explained(patients)
        stand_in = additive - explained[..., None] * self._members.censoring_correction
        return self._pooled(additive, explained, [stand_in, *self._members.tree_log_hazard_ratios(patients)])

    def estimate(self, patient: Floats) -> HazardEstimate:
        event = self.baseline.cohort.schema.outcome.event_index
        additive = self._members.additive.estimate(patient)
        constant = self._members.constant_estimates(patient, event)
        weights = self._weights.tolist()
        each = [
            (additive.columns, additive.contributions),
            *((own.columns, own.contributions) for own in constant),
        ]
        columns, contributions = pooled_contributions(each, weights, len(patient))
        importances = np.zeros(len(patient))
        importances[additive.columns] = additive.importances
        others = np.array([own.log_hazard_ratios for own in constant])
        # How far the other members pull the additive model, at each horizon, counts as its error too.
        averaged = (self.baseline.hazard_shares[:, event] * additive.log_hazard_ratios[event]).sum(axis=1)
        disagreement = ((self._weights[1:, None] * (averaged - others[:, event])) ** 2).sum(axis=0)
        allowances = (
            self._forest_multiplier * constant[0].standard_error ** 2
            + self._interaction_variance * max(additive.explained[event], 0) ** 2
        )
        probabilities = self._member_probabilities(additive.log_hazard_ratios, others)
        classes = self.baseline.cohort.schema.outcome.classes
        return HazardEstimate(
            log_hazard_ratios=self._pooled(additive.log_hazard_ratios, additive.explained, others),
            variances=additive.variances + disagreement + allowances,
            columns=columns,
            contributions=contributions,
            importances=importances[columns],
            explained=additive.explained,
            evidence={"members": member_entries(self._members.names, weights, probabilities, classes)},
        )

    def turning_points(self, column: int) -> Floats | None:
        return self._members.turning_points(column)

    def _pooled(self, additive: Floats, explained: Floats, constant: Iterable[Floats]) -> Floats:
        first, *others = self._weights.tolist()
        pooled: Floats = first * additive + explained[..., None] * self._offsets
        for weight, log_hazard_ratios in zip(others, constant, strict=True):
            pooled += weight * log_hazard_ratios
        return pooled

    def _member_probabilities(self, additive: Floats, constant: Floats) -> Floats:
        """(members, classes) at the main horizon, from the members' log hazard ratios."""
        steps = self.baseline.horizons[0] + 1
        log_hazard_ratios = np.empty((len(self._weights), len(additive), steps))
        log_hazard_ratios[0] = additive[:, :steps]
        log_hazard_ratios[1:] = constant
        return self.baseline.curves(log_hazard_ratios)[:, -1]
