"""A fitted rule set."""

from functools import cache, cached_property

import numpy as np

from models.arrays import Bits, Floats, Ints
from models.cohort import Cohort
from models.interval import beta_interval
from models.kernels.bits import class_counts, pack
from models.kernels.rules import UNMET, mix_rules, shrink_cells
from models.kernels.walk import count_cells
from models.method import Explanation, Predictor
from models.prepare.bins import Bins
from models.prepare.index import RowIndex
from models.results import Rule
from models.rules.routes import Test, make_rule, routes


class RuleSet:
    """A graph's routes with their counts in a cohort, the most widely met first."""

    def __init__(self, cohort: Cohort, bins: Bins, nodes: Ints) -> None:
        self.cohort, self.bins, self._nodes = cohort, bins, nodes
        index = RowIndex.of(bins, cohort)
        self._starts = index.starts
        everyone = np.bitwise_or.reduce(index.classes)

        @cache
        def passing(test: Test) -> Bits:
            rows: Bits = np.bitwise_or.reduce(index.tests[index.starts[test[0]] + test[1]])
            return rows

        found, counts = list(routes(nodes, bins)), []
        for route in found:
            rows = everyone.copy()
            for test in route.tests:
                rows &= passing(test)
            counts.append(class_counts(rows, everyone[None], index.classes)[0])
        order = np.argsort(-np.sum(counts, axis=1), kind="stable")
        self.routes = [found[rule] for rule in order]
        self.counts: Ints = np.array(counts)[order]
        self.coverages: Floats = self.counts.sum(axis=1) / len(cohort)
        self.leaves = [route.leaf for route in self.routes]
        self.cell_counts = count_cells(nodes, bins.states(cohort.values), cohort.outcomes, len(index.classes))
        self._allowed = self._rules_by_state()

    def _rules_by_state(self) -> Bits:
        allowed = np.ones((self._starts[-1] + 1, len(self.routes)), np.bool_)
        starts = self._starts.tolist()
        for rule, route in enumerate(self.routes):
            for feature, states in route.tests:
                allowed[starts[feature] : starts[feature + 1], rule] = False
                for state in states:
                    allowed[starts[feature] + state, rule] = True
        return pack(allowed)

    def estimates(self, strength: float) -> tuple[Floats, Floats]:
        """Each rule's probabilities, and the patients that they are worth. Strength 0 is the thesis's way."""
        if not strength:
            smoothed = self.cell_counts[self.leaves] + 1.0
            return smoothed / smoothed.sum(axis=1, keepdims=True), smoothed.sum(axis=1)
        cells = shrink_cells(self._nodes, self.cell_counts, self._starts, self.cohort.base_rates, strength)
        return cells[self.leaves, :-1], cells[self.leaves, -1]

    def apply(self, patients: Floats, probabilities: Floats) -> tuple[Floats, Bits]:
        """The patients' probabilities, and the rules that the last patient could meet."""
        possible = np.empty(self._allowed.shape[1], np.uint64)
        states = self.bins.states(patients)
        mixed = mix_rules(states, self._starts, self._allowed, self.coverages, probabilities, possible)
        if len(self.bins):
            # Rows with blanks meet no rule, so the mix of all the rules would miss the cohort's own rate.
            mixed[states.max(axis=1) < 0] = self.cohort.base_rates
        return mixed, possible


class RulePredictor(Predictor):
    def __init__(self, rules: RuleSet, strength: float, notes: tuple[str, ...]) -> None:
        super().__init__(rules.cohort)
        self.notes = notes
        self._set = rules
        self._probabilities, self._weights = rules.estimates(strength)
        columns = rules.bins.columns.tolist()
        self._tested = [{columns[feature] for feature, _ in route.tests} for route in rules.routes]

    def probabilities(self, patients: Floats) -> Floats:
        return self._set.apply(patients, self._probabilities)[0]

    def explain(self, patient: Floats) -> Explanation:
        """A complete patient meets one rule. With gaps, the evidence is every rule that is still possible."""
        mixed, bits = self._set.apply(patient[None], self._probabilities)
        probabilities = mixed[0]
        event = float(probabilities[self.cohort.schema.outcome.event_index])
        columns = self._set.bins.columns
        known = columns[~np.isnan(patient[columns]) | (self._set.bins.blank_states >= 0)].tolist()
        if len(columns) and not known:
            return Explanation(probabilities, beta_interval(event, len(self.cohort)), (), {"rules": []})
        possible = np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little")).tolist()
        tested = set().union(*(self._tested[rule] for rule in possible))
        return Explanation(
            probabilities,
            beta_interval(event, self._worth(possible)),
            tested.intersection(known),
            {"rules": [self._rules[rule].copy() for rule in possible]},
        )

    def rule_set(self) -> list[Rule]:
        return [rule.copy() for rule in self._rules]

    def _worth(self, possible: list[int]) -> float:
        """How many patients would give a rate as sure as the mix of these rules."""
        if len(possible) == 1:
            return float(self._weights[possible[0]])
        coverages = np.maximum(self._set.coverages[possible], UNMET)
        worth = coverages.sum() ** 2 / (coverages**2 / self._weights[possible]).sum()
        return min(float(worth), len(self.cohort))

    @cached_property
    def _rules(self) -> list[Rule]:
        rules, classes = self._set, self.cohort.schema.outcome.classes
        condition = cache(rules.bins.condition)
        return [
            make_rule(
                [condition(*test) for test in route.tests],
                classes,
                counts.tolist(),
                probabilities.tolist(),
                len(self.cohort),
                rules.cell_counts[route.leaf].tolist(),
            )
            for route, counts, probabilities in zip(
                rules.routes, rules.counts, self._probabilities, strict=True
            )
        ]
