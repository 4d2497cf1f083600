"""A member made of boosted trees. It finds sharp thresholds and interactions, given enough rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Floats, Ints, nest, unnest
from bedside.kernels.additive import sum_features
from bedside.kernels.tree_growing import Rows, Tree, grow_tree
from bedside.kernels.tree_walking import LEAF, MAX_SPLITS, Trees, tree_contributions, varied_scores
from bedside.methods.contributions import Contributions, ModelOutput
from bedside.methods.prepare.grid import Grid
from bedside.methods.prepare.sampling import subsample
from bedside.methods.probability import softmax

MAX_TREES = 500
# Rows times variables and classes, which bounds the time of a fit.
MAX_CELLS = 2_000_000
_CROWDING = 0.8
# A number with many knots is cut at only one in this many, chosen afresh for each split.
_STRIDE = 4
# Trees are added in stages of this many, until so many stages in a row have not helped held-out rows.
_TREES_PER_STAGE = 10
_PATIENCE = 5
# Small trees are tried beside the largest that the rows allow, unless the two are much alike.
_SMALL_TREE_SPLITS = 5
# The final fit has more rows than a fold, and so takes more trees. A short fit is drawn out toward this many,
# with smaller steps, which averages out more of their randomness.
_FINAL_TREES_MULTIPLIER = 1.2
_MIN_TREES = 150
# One output is the second class's log odds.
_TWO_CLASSES = np.array([0.0, 1.0])


class Boosting:
    """Gradient boosting in progress. More rows get finer cuts and a higher learning rate."""

    def __init__(self, cohort: Cohort, splits: int, rate_multiplier: float = 1.0) -> None:
        width = len(cohort.schema.variables)
        classes = len(cohort.class_counts)
        outputs = 1 if classes == 2 else classes
        sample = subsample(cohort, max(5000, int(MAX_CELLS / max(1, width) / outputs**0.5)))
        size = np.sqrt(len(sample))
        knots = int(np.clip(size, 16, 64))
        self.grid = Grid.of(sample, np.arange(width), knots, _CROWDING)
        self._splits = splits
        self._learning_rate = rate_multiplier * float(np.clip(np.sqrt(size) / 75, 0.06, 0.15))
        bins = self.grid.bins
        prior = np.log(sample.base_rates)
        states = bins.states(sample.values)
        self._rows = Rows(
            np.ascontiguousarray(np.where(states < 0, bins.arities, states).T, np.uint16),
            bins.arities,
            np.where(
                bins.is_number | (bins.arities <= 2), np.maximum(_STRIDE * (bins.arities + 1) // knots, 1), 0
            ),
            sample.outcomes,
            np.tile(prior[1:] - prior[0] if outputs == 1 else prior, (len(sample), 1)),
        )
        self._random = np.random.default_rng(0)
        self._grown = list[Tree]()

    def grow(self, count: int) -> Trees:
        """The next `count` trees, which are also added to the model."""
        rows = self._rows
        max_splits = self._splits
        first = len(self._grown)
        for _ in range(count if len(rows.arities) else 0):
            tree = self._empty_tree(max_splits)
            if splits := grow_tree(rows, tree, self._learning_rate, self._random):
                self._grown.append(Tree._make(array[:splits] for array in tree))
        return self._packed(self._grown[first:])

    def arrays(self, count: int) -> Arrays:
        """The stored arrays of the first `count` trees."""
        gains = np.zeros(len(self.grid.bins))
        for tree in self._grown[:count]:
            np.add.at(gains, tree.features, tree.gains)
        trees = self._packed(self._grown[:count])
        return {**nest("grid", self.grid.arrays()), **nest("trees", trees._asdict()), "gains": gains}

    def _empty_tree(self, splits: int) -> Tree:
        return Tree(
            np.zeros(splits, np.int64),
            np.zeros((splits, self._rows.arities.max(initial=1)), np.bool_),
            np.zeros((splits, 2), np.int64),
            np.zeros(splits),
            np.zeros((splits, 2, self._rows.scores.shape[1])),
            np.zeros(splits),
        )

    def _packed(self, grown: list[Tree]) -> Trees:
        """The trees, joined in the form that `tree_walking` reads."""
        every = Tree(*map(np.concatenate, zip(self._empty_tree(0), *grown, strict=True)))
        sizes = np.array([len(tree.features) for tree in grown], np.int64)
        roots = np.cumsum(sizes) - sizes
        levels = np.where(self._rows.strides == 0, self._rows.arities, 0)[every.features]
        return Trees(
            roots,
            every.features.astype(np.int32),
            np.where(levels, levels - np.cumsum(levels), every.sides.argmax(axis=1)).astype(np.int32) - 1,
            every.sides[np.arange(every.sides.shape[1]) < levels[:, None]],
            np.where(every.children, every.children + np.repeat(roots, sizes)[:, None], LEAF).astype(
                np.int32
            ),
            every.shares,
            every.steps,
        )


class TreePlan(NamedTuple):
    trees: int
    splits: int


def learn_trees(cohort: Cohort, plan: TreePlan) -> Arrays:
    """The arrays of the final trees, grown on the whole cohort to the plan that the folds chose."""
    wanted = round(_FINAL_TREES_MULTIPLIER * plan.trees)
    count = int(np.clip(_MIN_TREES, wanted, 3 * wanted))
    boosting = Boosting(cohort, plan.splits, rate_multiplier=wanted / count)
    boosting.grow(count)
    return boosting.arrays(count)


def boost_folds(folds: Sequence[tuple[Cohort, Cohort]]) -> tuple[TreePlan, list[Arrays]]:
    """The number and size of trees that suit the (training, tested) folds, and each fold's trees."""
    max_splits = int(np.clip(np.sqrt(len(folds[0][0])) / 3, _SMALL_TREE_SPLITS, MAX_SPLITS))
    sizes = (_SMALL_TREE_SPLITS, max_splits) if max_splits >= 2 * _SMALL_TREE_SPLITS else (max_splits,)
    _, plan, boostings = min((_boost(folds, splits) for splits in sizes), key=lambda tried: tried[0])
    return plan, [boosting.arrays(plan.trees) for boosting in boostings]


def _boost(folds: Sequence[tuple[Cohort, Cohort]], splits: int) -> tuple[float, TreePlan, list[Boosting]]:
    """The lowest held-out log loss, its plan and each fold's trees, by boosting with early stopping."""
    boostings = [Boosting(training, splits) for training, _ in folds]
    positions = [
        boosting.grid.positions(training.ranges.clip(tested.values))
        for boosting, (training, tested) in zip(boostings, folds, strict=True)
    ]
    scores = [np.tile(np.log(training.base_rates), (len(tested), 1)) for training, tested in folds]
    losses: list[float] = []
    while len(losses) < MAX_TREES // _TREES_PER_STAGE and (
        not losses or len(losses) <= np.argmin(losses) + _PATIENCE
    ):
        losses.append(0.0)
        for boosting, own, score, (_, tested) in zip(boostings, positions, scores, folds, strict=True):
            log_odds_ratios = sum_features(tree_contributions(boosting.grow(_TREES_PER_STAGE), own))
            score[:, -log_odds_ratios.shape[1] :] += log_odds_ratios
            losses[-1] -= np.log(softmax(score)[np.arange(len(tested)), tested.outcomes]).sum()
    return min(losses), TreePlan(_TREES_PER_STAGE * (int(np.argmin(losses)) + 1), splits), boostings


class BoostedPredictor:
    def __init__(self, cohort: Cohort, learnt: Arrays) -> None:
        self.grid = Grid.restore(cohort.schema, unnest("grid", learnt))
        self._trees = Trees(**unnest("trees", learnt))
        self._log_base_rates = np.log(cohort.base_rates)
        # For each of the cohort's columns: how much its splits gained.
        self.gains = np.zeros(len(cohort.schema.variables))
        self.gains[self.grid.bins.columns] = learnt["gains"]

    def probabilities(self, patients: Floats) -> Floats:
        return self._probabilities(
            sum_features(tree_contributions(self._trees, self.grid.positions(patients)))
        )

    def estimate(self, patient: Floats, event: int) -> ModelOutput:
        positions = self.grid.positions(patient[None])
        log_odds_ratios = tree_contributions(self._trees, positions)
        is_known = ~np.isnan(positions[0])
        contributions = Contributions(
            self.grid.bins.columns[is_known], self._of_classes(log_odds_ratios[0, is_known])
        )
        return ModelOutput(self._probabilities(sum_features(log_odds_ratios))[0], 0.0, contributions)

    def varied(self, patients: Floats, columns: Ints) -> Floats:
        """The probabilities of copies of one patient, each with another value in one of these columns."""
        positions = self.grid.positions(patients)
        features = self.grid.bins.columns
        log_odds_ratios = np.empty((len(patients), self._trees.steps.shape[2]))
        for start, end in pairwise([*np.flatnonzero(np.diff(columns, prepend=-1)).tolist(), len(columns)]):
            feature = int(features.searchsorted(columns[start]))
            tried = positions[start:end, feature : feature + 1].ravel().copy()
            if columns[start] in features[feature : feature + 1] and not np.isnan(tried.sum()):
                log_odds_ratios[start:end] = varied_scores(self._trees, positions[start], feature, tried).T
            else:
                log_odds_ratios[start:end] = sum_features(
                    tree_contributions(self._trees, positions[start:end])
                )
        return self._probabilities(log_odds_ratios)

    def _probabilities(self, log_odds_ratios: Floats) -> Floats:
        return softmax(self._log_base_rates + self._of_classes(log_odds_ratios))

    def _of_classes(self, log_odds_ratios: Floats) -> Floats:
        return log_odds_ratios * _TWO_CLASSES if len(self._log_base_rates) == 2 else log_odds_ratios
