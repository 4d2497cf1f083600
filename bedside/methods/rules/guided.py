"""The guided `rules`: the leaves of one small tree, grown on a model's risks for the past patients."""

from typing import NamedTuple

import numpy as np

from bedside.data import Arrays, Cohort, Flags, Floats, Ints, nest, unnest
from bedside.kernels.graph import COMPLETE
from bedside.methods.guide import Guide, rated_rows, round_bins
from bedside.methods.prepare.bins import Bins
from bedside.methods.prepare.repeats import design_effect_arrays, stored_design_effect
from bedside.methods.rules.routes import drop_untested
from bedside.methods.rules.rule_set import Estimates, RuleSet

MAX_RULES = 16
MAX_CONDITIONS = 4
# The smallest group that a server shows by default. So small a rule's risk is mostly the guide's.
MIN_ROWS = 5
# In nats: the log loss that estimating one more shrunk rate costs as many new patients as the cohort has.
_COST_OF_A_RATE = 0.1
_LEAF = (-1, 0, 0)


class _Split(NamedTuple):
    # The log likelihood gained, less the cost of the new rules' rates.
    gain: float
    feature: int
    # For each of the feature's states, the branch that it takes.
    branches: Ints


class _Leaf(NamedTuple):
    cell: int
    rows: Ints
    # For each feature tested on the way here, the states that are still possible.
    possible: dict[int, Flags]


def learn_guided_rules(
    cohort: Cohort,
    guide: Guide,
    effect: float,
    max_rules: int = MAX_RULES,
    max_conditions: int = MAX_CONDITIONS,
    min_rows: int = MIN_ROWS,
) -> Arrays:
    """The arrays of a rule set, with the guide's mean probabilities in each of its cells."""
    sample = cohort.take(rated_rows(cohort, effect))
    bins = round_bins(sample, guide.used_columns)
    tree = _Tree(bins, sample, guide.probabilities(sample.values), max_conditions, min_rows)
    tree.grow(max_rules)
    bins, nodes = drop_untested(bins, np.array(tree.nodes))
    return {
        **nest("bins", bins.arrays()),
        "nodes": nodes,
        "expected": np.array(tree.expected),
        **design_effect_arrays(effect),
    }


def restore_guided_rules(cohort: Cohort, learnt: Arrays) -> tuple[RuleSet, Estimates]:
    """The rules, counted in the cohort and with the highest risk first, and their estimates."""
    bins = Bins.restore(cohort.schema, unnest("bins", learnt))
    rules = RuleSet(cohort, bins, learnt["nodes"], design_effect=stored_design_effect(learnt))
    estimates = rules.guided(learnt["expected"])
    rules.reorder(np.argsort(-estimates.probabilities[:, cohort.schema.outcome.event_index], kind="stable"))
    return rules, rules.guided(learnt["expected"])


class _Tree:
    """A tree grown best first, by the log likelihood of rows whose classes are a guide's probabilities.

    It is held as a decision graph. A split has a cell for each state, and each of those merges into a branch.
    """

    def __init__(
        self, bins: Bins, sample: Cohort, probabilities: Floats, max_conditions: int, min_rows: int
    ) -> None:
        self._bins = bins
        self._states = bins.states(sample.values)
        self._probabilities = probabilities
        self._max_conditions = max_conditions
        self._min_rows = min_rows
        self._rule_cost = _COST_OF_A_RATE * (probabilities.shape[1] - 1)
        self.nodes = [_LEAF]
        # Each cell's mean probabilities. One with no rows has its parent's.
        self.expected = [sample.base_rates]

    def grow(self, max_rules: int) -> None:
        root = _Leaf(0, np.arange(len(self._states)), {})
        leaves = [(root, self._best_split(root))]
        while True:
            # A split with a branch for blanks makes two more rules.
            room = max_rules - len(leaves)
            gains = [split.gain if split and split.branches.max() <= room else 0 for _, split in leaves]
            leaf, split = leaves.pop(int(np.argmax(gains)))
            if split is None or max(gains) <= 0:
                return
            leaves += [(child, self._best_split(child)) for child in self._divide(leaf, split)]

    def _divide(self, leaf: _Leaf, split: _Split) -> list[_Leaf]:
        first_state = len(self.nodes)
        first_branch = first_state + len(split.branches)
        self.nodes[leaf.cell] = split.feature, COMPLETE, first_state
        self.nodes += [(-1, 0, first_branch + branch) for branch in split.branches.tolist()]
        self.expected += [self.expected[leaf.cell]] * len(split.branches)
        states = self._states[leaf.rows, split.feature]
        children = []
        for branch in range(split.branches.max() + 1):
            possible = (split.branches == branch) & leaf.possible.get(split.feature, True)
            rows = leaf.rows[(states >= 0) & possible[states]]
            children.append(_Leaf(len(self.nodes), rows, leaf.possible | {split.feature: possible}))
            self.nodes.append(_LEAF)
            self.expected.append(
                self._probabilities[rows].mean(axis=0) if len(rows) else self.expected[leaf.cell]
            )
        return children

    def _best_split(self, leaf: _Leaf) -> _Split | None:
        if len(leaf.rows) < 2 * self._min_rows:
            return None
        # Testing a variable again only narrows its condition.
        features = range(len(self._bins)) if len(leaf.possible) < self._max_conditions else leaf.possible
        states = self._states[leaf.rows].T + 1
        probabilities = self._probabilities[leaf.rows].T.copy()
        splits = []
        for feature in features:
            cells = states[feature].astype(np.int64)
            arity = self._bins.arities[feature]
            totals = np.array([np.bincount(cells, own, arity + 1)[1:] for own in probabilities], np.float64).T
            splits += self._splits_of(feature, totals, leaf.possible.get(feature, np.ones(arity, np.bool_)))
        return max(splits, key=lambda split: round(split.gain, 9), default=None)

    def _splits_of(self, feature: int, totals: Floats, possible: Flags) -> list[_Split]:
        """The best split of a feature's recorded values, and that of its blanks from all of those.

        `totals` holds each state's summed probabilities. A blank that is a finding needs a rule of its own,
        since no condition names it together with values.
        """
        blank = self._bins.blank_states[feature]
        recorded = totals[:blank] if blank >= 0 else totals
        whole = recorded.sum(axis=0)
        has_blank = blank >= 0 and possible[blank]
        splits = []
        blank_gain = 0.0
        if has_blank:
            blank_gain = float(_fit(whole) + _fit(totals[blank]) - _fit(totals.sum(axis=0))) - self._rule_cost
            if min(whole.sum(), totals[blank].sum()) > self._min_rows - 0.5:
                splits.append(_Split(blank_gain, feature, (np.arange(len(totals)) == blank).astype(np.int64)))
        order = np.arange(len(recorded)) if self._bins.is_number[feature] else _levels_by_risk(recorded)
        below = recorded[order].cumsum(axis=0)[:-1]
        above = whole - below
        is_allowed = np.minimum(below.sum(axis=1), above.sum(axis=1)) > self._min_rows - 0.5
        if is_allowed.any():
            gains = np.where(is_allowed, _fit(below) + _fit(above) - _fit(whole), -np.inf)
            best = int(gains.round(9).argmax())
            branches = np.zeros(len(totals), np.int64)
            branches[order[best + 1 :]] = 1
            if has_blank:
                branches[blank] = 2
            splits.append(_Split(float(gains[best]) - self._rule_cost + blank_gain, feature, branches))
        return splits


def _levels_by_risk(totals: Floats) -> Ints:
    """A category's levels, in order of the class whose share differs most between them.

    For two classes the best split of the levels is a cut in this order (Breiman and others, 1984). A level
    with no rows is placed at the overall share.
    """
    sizes = totals.sum(axis=1, keepdims=True)
    excess = (totals - sizes * totals.sum(axis=0) / max(sizes.sum(), 1)) / np.maximum(sizes, 1)
    return np.argsort(excess[:, (sizes * excess**2).sum(axis=0).round(9).argmax()], kind="stable")


def _fit(totals: Floats) -> Floats:
    """The log likelihood of (..., classes) counts under their own shares."""
    totals = np.maximum(totals, 1e-12)
    log_likelihood: Floats = (totals * np.log(totals / totals.sum(axis=-1, keepdims=True))).sum(axis=-1)
    return log_likelihood
