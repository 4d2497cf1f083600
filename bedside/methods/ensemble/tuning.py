"""Learning how to pool the members, from their predictions for rows that they have not seen."""

from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, nest
from bedside.methods.additive.method import MAX_VARIABLES
from bedside.methods.ensemble.boosting import TreePlan, boost_folds
from bedside.methods.ensemble.members import ADDITIVE, FOREST, NAMES, TREES, Members, learn_members, narrowed
from bedside.methods.ensemble.pool import HeldOut, WeightPrior, fit_weights
from bedside.methods.prepare.sampling import ENOUGH, held_out_splits, subsample
from bedside.methods.prepare.screen import rank_variables

MAX_TUNING_ROWS = 30_000
# With fewer, trees add only time.
_ROWS_FOR_TREES = 100
# The members' weights before any data, in a cohort of 100 rows and one of 10,000; and how gaps change them.
_WHEN_FEW = np.array([0.6, 0.33, 0.16, 0.03])
_WHEN_MANY = np.array([0.42, 0.17, 0.08, 0.4])
_WITH_GAPS = np.array([0.08, 0.1, 0.02, -0.14])
# With more rows, one member is likelier to be far ahead of the others.
_SHARING_WHEN_FEW = 0.22
_SHARING_WHEN_MANY = 0.5
# A lighter member is not worth its time. The forest is the one that searches for each patient, and it always
# keeps this share.
_LIGHTEST = 0.04
_FORESTS_SHARE = 0.05
# Held-out rows are predicted again with values hidden: at most so many rows, and each counts as this much.
_HIDDEN_ROWS = 1000
_HIDDEN_COUNT = 0.4
# A wide cohort may hold many weak signals or a few strong ones, so each of these widths is tried.
_WIDTHS = (MAX_VARIABLES, 40, 8)
# The held-out log likelihood that counts as a gain. Few rows make the comparison noisy.
_MARGIN = 2.0
# Folds are held out until they have about this many rows outside the commonest class.
_ENOUGH_EVENTS = 350


class Tuning(NamedTuple):
    # How many of the most informative variables to keep.
    width: int
    # The weights of the members that earned any, as in `Fit`.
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
    """Everything is refitted for each fold: leave-one-out shortcuts would leak through the screening."""
    sample = subsample(cohort, MAX_TUNING_ROWS)
    width, folds = _choose_width(sample)
    plan = None
    names = np.array(NAMES[:-1])
    if len(sample) >= _ROWS_FOR_TREES:
        (plan, trees) = boost_folds([fold[:2] for fold in folds])
        names = np.array(NAMES)
        folds = [
            fold._replace(learnt={**fold.learnt, **nest(TREES, own)})
            for fold, own in zip(folds, trees, strict=True)
        ]
    held_out = _held_out(folds)
    prior = _prior(sample).of(np.isin(NAMES, names))
    free = fit_weights(held_out, sample.base_rates, prior).weights
    least = _FORESTS_SHARE * np.outer(free.sum(axis=1), names == FOREST)
    is_kept = (free.max(axis=0) >= _LIGHTEST) | np.isin(names, (ADDITIVE, FOREST))
    fit = fit_weights(
        held_out._replace(members=held_out.members[is_kept]),
        sample.base_rates,
        prior.of(is_kept),
        least[:, is_kept],
    )
    weights = dict(zip(names[is_kept].tolist(), fit.weights.T, strict=True))
    return Tuning(width, weights, plan if TREES in weights else None, fit.gain > _MARGIN)


def _choose_width(sample: Cohort) -> tuple[int, list[_Fold]]:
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
    prior = _prior(sample).of(np.array(NAMES) != TREES)
    gains = [fit_weights(_held_out(folds), sample.base_rates, prior).gain for folds in tried]
    best = int(np.argmax(gains - _MARGIN * np.arange(len(gains))))
    return _WIDTHS[best], tried[best]


def _prior(cohort: Cohort) -> WeightPrior:
    size = float(np.clip(np.log10(len(cohort)) / 2 - 1, 0, 1))
    expected = _WHEN_FEW + size * (_WHEN_MANY - _WHEN_FEW) + np.outer([0, 1], _WITH_GAPS)
    return WeightPrior(expected, _SHARING_WHEN_FEW + size**2 * (_SHARING_WHEN_MANY - _SHARING_WHEN_FEW))


def _held_out(folds: list[_Fold]) -> HeldOut:
    each = [
        _predict(Members(training, learnt), tested, _HIDDEN_ROWS // len(folds))
        for training, tested, learnt in folds
    ]
    members, *rest = zip(*each, strict=True)
    return HeldOut(np.concatenate(members, axis=1), *map(np.concatenate, rest))


def _predict(members: Members, tested: Cohort, most_hidden: int) -> HeldOut:
    """The rows as they are, then some of them again with a tenth to four fifths of their values hidden."""
    random = np.random.default_rng(0)
    patients = members.cohort.ranges.clip(tested.values)
    again = random.permutation(len(tested))[:most_hidden]
    is_hidden = random.random(patients[again].shape) < random.uniform(0.1, 0.8, (len(again), 1))
    is_hidden &= [not variable.blank_is_finding for variable in tested.schema.variables]
    patients = np.concatenate([patients, np.where(is_hidden, np.nan, patients[again])])
    return HeldOut(
        members.probabilities(patients),
        members.gaps(patients),
        np.append(tested.outcomes, tested.outcomes[again]),
        np.repeat([1, _HIDDEN_COUNT], [len(tested), len(again)]),
    )
