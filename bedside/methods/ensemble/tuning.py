"""Learning how to pool the members, from their predictions for rows that they have not seen."""

from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, nest
from bedside.methods.additive.basis import MAX_VARIABLES
from bedside.methods.ensemble.boosting import TreePlan, boost_folds
from bedside.methods.ensemble.members import ADDITIVE, FOREST, NAMES, TREES, Members, learn_members, narrowed
from bedside.methods.ensemble.pool import HeldOut, WeightPrior, fit_weights
from bedside.methods.ensemble.stacking import (
    MIN_GAIN,
)
from bedside.methods.prepare.repeats import design_effect
from bedside.methods.prepare.row_keys import Purpose, fractions, row_keys
from bedside.methods.prepare.sampling import ENOUGH, held_out_splits, subsample
from bedside.methods.prepare.screen import rank_variables

MAX_TUNING_ROWS = 30_000
# With fewer, trees add only time.
_MIN_ROWS_FOR_TREES = 100
# The members' weights before any data, in a cohort of 100 rows and one of 10,000; and their change with gaps.
_SMALL_COHORT_WEIGHTS = np.array([0.6, 0.33, 0.16, 0.03])
_LARGE_COHORT_WEIGHTS = np.array([0.42, 0.17, 0.08, 0.4])
_CHANGE_WITH_UNKNOWNS = np.array([0.08, 0.1, 0.02, -0.14])
# With more rows, one member is likelier to be far ahead of the others.
_SMALL_COHORT_DEVIATION = 0.22
_LARGE_COHORT_DEVIATION = 0.3
# A lighter member is not worth its time. The forest is the one that searches for each patient, and it always
# keeps this share.
_MIN_WEIGHT = 0.04
_MIN_FOREST_SHARE = 0.05
# Held-out rows are predicted again with values hidden: at most so many rows, and each counts as this much.
_HIDDEN_ROWS = 1000
_HIDDEN_ROW_WEIGHT = 0.4
# A wide cohort may hold many weak signals or a few strong ones, so each of these widths is tried.
_WIDTHS = (MAX_VARIABLES, 40, 8)
# Folds are held out until they have about this many rows outside the commonest class.
_ENOUGH_EVENTS = 350


class Tuning(NamedTuple):
    # How many of the most informative variables to keep.
    width: int
    # The weights of the members that earned any, for a complete patient and for one with unknowns.
    weights: dict[str, Floats]
    # None if they earned no weight.
    trees: TreePlan | None
    # Whether the members predicted better than the base rates.
    has_signal: bool


class _Fold(NamedTuple):
    training: Cohort
    tested: Cohort
    learnt: Arrays

    @classmethod
    def of(cls, training: Cohort, tested: Cohort, columns: Ints) -> "_Fold":
        training = narrowed(training, columns)
        return cls(training, narrowed(tested, columns), learn_members(training))


def tune(cohort: Cohort) -> Tuning:
    """The screening width, the members' weights and the trees' size, by inner cross-validation.

    Everything is refitted for each fold: leave-one-out shortcuts would leak through the screening.
    """
    sample = subsample(cohort, MAX_TUNING_ROWS)
    repeats = design_effect(sample)
    width, folds = _choose_width(sample, repeats)
    plan = None
    names = np.array(NAMES[:-1])
    if len(sample) / repeats >= _MIN_ROWS_FOR_TREES:
        plan, trees = boost_folds([fold[:2] for fold in folds])
        names = np.array(NAMES)
        folds = [
            fold._replace(learnt={**fold.learnt, **nest(TREES, own)})
            for fold, own in zip(folds, trees, strict=True)
        ]
    held_out = _held_out(folds, repeats)
    prior = _prior(sample, repeats).for_members(np.isin(NAMES, names))
    unconstrained = fit_weights(held_out, sample.base_rates, prior).weights
    minimum = _MIN_FOREST_SHARE * np.outer(unconstrained.sum(axis=1), names == FOREST)
    is_kept = (unconstrained.max(axis=0) >= _MIN_WEIGHT) | np.isin(names, (ADDITIVE, FOREST))
    fit = fit_weights(
        held_out._replace(members=held_out.members[is_kept]),
        sample.base_rates,
        prior.for_members(is_kept),
        minimum[:, is_kept],
    )
    weights = dict(zip(names[is_kept].tolist(), fit.weights.T, strict=True))
    return Tuning(width, weights, plan if TREES in weights else None, fit.log_posterior > MIN_GAIN)


def _choose_width(sample: Cohort, repeats: float) -> tuple[int, list[_Fold]]:
    """The width, and the folds' members but for the trees: those pick their own variables, at any width."""
    enough = max(ENOUGH, int(_ENOUGH_EVENTS / (1 - sample.base_rates.max())))
    variables = len(sample.schema.variables)
    splits = list(held_out_splits(sample, enough))
    if variables <= MAX_VARIABLES:
        return variables, [_Fold.of(*split, np.arange(variables)) for split in splits]
    orders = [rank_variables(training) for training, _ in splits]
    tried = [
        [_Fold.of(*split, np.sort(order[:width])) for split, order in zip(splits, orders, strict=True)]
        for width in _WIDTHS
    ]
    prior = _prior(sample, repeats).for_members(np.array(NAMES) != TREES)
    gains = [
        fit_weights(_held_out(folds, repeats), sample.base_rates, prior).log_posterior for folds in tried
    ]
    best = int(np.argmax(gains - MIN_GAIN * np.arange(len(gains))))
    return _WIDTHS[best], tried[best]


def _prior(cohort: Cohort, repeats: float) -> WeightPrior:
    """The weights' prior, interpolated in log(rows) between a small cohort's and a large one's."""
    size = float(np.clip(np.log10(len(cohort) / repeats) / 2 - 1, 0, 1))
    expected = (
        _SMALL_COHORT_WEIGHTS
        + size * (_LARGE_COHORT_WEIGHTS - _SMALL_COHORT_WEIGHTS)
        + np.outer([0, 1], _CHANGE_WITH_UNKNOWNS)
    )
    return WeightPrior(
        expected, _SMALL_COHORT_DEVIATION + size**2 * (_LARGE_COHORT_DEVIATION - _SMALL_COHORT_DEVIATION)
    )


def _held_out(folds: list[_Fold], repeats: float) -> HeldOut:
    each = [
        _predict(Members(training, learnt), tested, _HIDDEN_ROWS // len(folds), repeats)
        for training, tested, learnt in folds
    ]
    members, *rest = zip(*each, strict=True)
    return HeldOut(np.concatenate(members, axis=1), *map(np.concatenate, rest))


def _predict(members: Members, tested: Cohort, max_hidden: int, repeats: float) -> HeldOut:
    """Predictions for the rows as they are, then for some with 10% to 80% of their values hidden."""
    patients = members.cohort.ranges.clip(tested.values)
    keys = row_keys(tested, Purpose.HIDING)
    again = np.argsort(keys)[: round(max_hidden * repeats)]
    draws = fractions(keys[again], 1 + patients.shape[1])
    is_hidden = draws[:, 1:] < 0.1 + 0.7 * draws[:, :1]
    is_hidden &= [not variable.blank_is_finding for variable in tested.schema.variables]
    patients = np.concatenate([patients, np.where(is_hidden, np.nan, patients[again])])
    return HeldOut(
        members.probabilities(patients),
        members.missing_shares(patients),
        np.append(tested.outcomes, tested.outcomes[again]),
        np.repeat([1, _HIDDEN_ROW_WEIGHT], [len(tested), len(again)]) / repeats,
    )
