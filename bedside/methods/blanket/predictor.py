"""A fitted blanket model: from the structures found for a patient to an answer."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import islice
from math import sqrt

import numpy as np

from bedside.data import Blanket, Cohort, Evidence, Floats, Ints
from bedside.methods.blanket.rules import BlanketRules
from bedside.methods.blanket.search import Search, Structures
from bedside.methods.method import Explanation, Predictor
from bedside.methods.prepare.bins import Bins, cuts_in
from bedside.methods.probability import normal_interval, softmax
from bedside.methods.spread import WithinGroupVariance

# The rules shown are those of this many structures.
_RULES_FROM = 3
# Each costs a search.
_SPREAD_ROWS = 1500


class BlanketPredictor(Predictor):
    def __init__(
        self,
        cohort: Cohort,
        bins: Bins,
        search: Search,
        rules: BlanketRules | None,
        average: bool,
        power: float,
        notes: Sequence[str],
    ) -> None:
        super().__init__(cohort)
        self.notes = notes
        self._bins = bins
        self._search = search
        self._rules = rules
        self._average = average
        self._power = power
        self._names = names = [cohort.schema.outcome.name, *bins.names]
        self._node_bits = 1 << np.arange(len(names))
        self._names_in = lru_cache(4096)(
            lambda nodes: tuple(name for node, name in enumerate(names) if nodes >> node & 1)
        )

    def turning_points(self, column: int) -> Floats:
        return cuts_in(self._bins, column)

    @property
    def used_columns(self) -> Ints:
        return self._bins.columns

    def probabilities(self, patients: Floats) -> Floats:
        probabilities = np.empty((len(patients), len(self.cohort.class_counts)))
        for row, states in enumerate(self._states(patients)):
            probabilities[row] = self._find(states).average
        return probabilities

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        states = self._states(patient[None])[0]
        found = self._find(states)
        weights = _weights(found)
        evidence = self._evidence(found, weights, len(weights))
        if self._rules:
            evidence["rules"] = [*self._rules(found.parents[_heaviest(found, _RULES_FROM)], states)]
        used = [self.cohort.schema.columns[name] for name in evidence["importance"]]
        event = self.event_or_default(event)
        interval = _interval(found, weights, event, self._spread.variance(patient, event))
        return Explanation(found.average, interval, used, evidence)

    def top_blankets(self, patient: Floats, most: int) -> tuple[Floats, Evidence]:
        """The probabilities, the importances and only the `most` heaviest blankets: much less to build."""
        found = self._find(self._states(patient[None])[0])
        return found.average, self._evidence(found, _weights(found), most)

    def try_powers(self, patients: Floats, powers: Floats) -> Floats:
        """(powers, patients, classes), from one search for each patient."""
        found = [self._find(states) for states in self._states(patients)]
        return np.array([[self._tempered(each, power).average for each in found] for power in powers])

    @cached_property
    def _spread(self) -> WithinGroupVariance:
        return WithinGroupVariance.of(self, _SPREAD_ROWS)

    def _states(self, patients: Floats) -> Ints:
        states = np.zeros((len(patients), len(self._names)), np.int64)
        states[:, 1:] = self._bins.states(patients)
        return states

    def _find(self, states: Ints) -> Structures:
        found = self._search(states)
        if not self._average:
            best = [int(found.scores.argmax())]
            parents, scores, variances, chances, _ = found
            found = Structures(parents[best], scores[best], variances[best], chances[best], chances[best[0]])
        return found if self._power == 1 else self._tempered(found, self._power)

    def _tempered(self, found: Structures, power: float) -> Structures:
        """Each structure's odds against the cohort's are raised to the power, before they are averaged."""
        prior = np.log(self.cohort.base_rates)
        predictions = softmax(prior + power * (np.log(found.predictions) - prior))
        average = (_weights(found)[:, None] * predictions).sum(axis=0)
        return Structures(found.parents, found.scores, power * found.variances, predictions, average)

    def _evidence(self, found: Structures, weights: Floats, most: int) -> Evidence:
        order = _heaviest(found, most)
        return {
            "blankets": self._blankets(found, weights, order),
            "importance": self._importance(found, weights),
        }

    def _blankets(self, found: Structures, weights: Floats, order: Ints) -> list[Blanket]:
        classes = self.cohort.schema.outcome.classes
        columns = (found.scores + self._search.empty_score, weights, found.predictions)
        return [
            {
                "parents": parents,
                "log_score": score,
                "weight": weight,
                "probabilities": dict(zip(classes, prediction, strict=True)),
            }
            for parents, score, weight, prediction in zip(
                self._named(found.parents[order]),
                *(column[order].tolist() for column in columns),
                strict=True,
            )
        ]

    def _named(self, structures: Ints) -> list[dict[str, list[str]]]:
        """Each structure differs from the one before in a few nodes, so only those are looked up."""
        places, nodes = np.nonzero(np.diff(structures, axis=0, prepend=0))
        changes = zip(nodes.tolist(), structures[places, nodes].tolist(), strict=True)
        named = []
        parents = dict[str, list[str]]()
        for count in np.bincount(places, minlength=len(structures)).tolist():
            for node, own in islice(changes, count):
                if own:
                    parents[self._names[node]] = [*self._names_in(own)]
                else:
                    del parents[self._names[node]]
            named.append(parents.copy())
        return named

    def _importance(self, found: Structures, weights: Floats) -> dict[str, float]:
        """The summed weight of the structures that contain each variable, largest first."""
        is_parent = np.bitwise_or.reduce(found.parents, axis=1)[:, None] & self._node_bits
        # Not a matrix product, whose order of summing, and so its last digit, differs between processes.
        summed = np.minimum((weights[:, None] * ((is_parent | found.parents) != 0)).sum(axis=0), 1).tolist()
        ranked = sorted(range(1, len(summed)), key=summed.__getitem__, reverse=True)
        return {self._names[node]: summed[node] for node in ranked if summed[node] > 0}


def _heaviest(found: Structures, most: int) -> Ints:
    return np.argsort(-found.scores, kind="stable")[:most]


def _weights(found: Structures) -> Floats:
    weights: Floats = np.exp(found.scores - found.scores.max())
    weights /= weights.sum()
    return weights


def _interval(found: Structures, weights: Floats, event: int, within: float) -> tuple[float, float]:
    """Normal in the log odds: each structure's variance, the spread between them, and that within a group."""
    others = np.arange(len(found.average)) != event
    rest = found.predictions[:, others].sum(axis=1)
    # How the event's log odds change with each class's log weight.
    slopes = np.where(others, found.predictions / rest[:, None], 1)
    centre = float(np.log(found.average[event] / found.average[others].sum()))
    spread = np.log(found.predictions[:, event] / rest) - centre
    variance = weights @ ((slopes**2 * found.variances).sum(axis=1) + spread**2)
    return normal_interval(float(found.average[event]), sqrt(variance + within))
