"""The paper's blanket model: from the structures found for a patient to an answer."""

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
_STRUCTURES_WITH_RULES = 3
# The within-group variance is estimated from this many rows, each of which costs a search.
_VARIANCE_ROWS = 1500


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
        design_effect: float,
    ) -> None:
        super().__init__(cohort)
        self.notes = notes
        self._bins = bins
        self._search = search
        self._rules = rules
        self._average = average
        self._power = power
        self._design_effect = design_effect
        names = [cohort.schema.outcome.name, *bins.names]
        self._names = names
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
        weights = _posterior_weights(found)
        order = np.argsort(-found.scores, kind="stable")
        evidence: Evidence = {
            "blankets": self._blankets(found, weights, order),
            "importance": self._importance(found, weights),
        }
        if self._rules:
            evidence["rules"] = [*self._rules(found.parents[order[:_STRUCTURES_WITH_RULES]], states)]
        used = [self.cohort.schema.columns[name] for name in evidence["importance"]]
        event = self.event_or_default(event)
        interval = _interval(found, weights, event, self._within_group.variance(patient, event))
        return Explanation(found.average, interval, used, evidence)

    def try_powers(self, patients: Floats, powers: Floats) -> Floats:
        """The probabilities under each tempering power, as (powers, patients, classes)."""
        found = [self._find(states) for states in self._states(patients)]
        return np.array([[self._tempered(each, power).average for each in found] for power in powers])

    @cached_property
    def _within_group(self) -> WithinGroupVariance:
        return WithinGroupVariance.of(self, self._design_effect, _VARIANCE_ROWS)

    def _states(self, patients: Floats) -> Ints:
        """Each node's state, as (patients, nodes). The outcome's is a placeholder of 0."""
        states = np.zeros((len(patients), len(self._names)), np.int64)
        states[:, 1:] = self._bins.states(patients)
        return states

    def _find(self, states: Ints) -> Structures:
        """The structures to predict from, after any selection of the best one and any tempering."""
        found = self._search(states)
        if not self._average:
            best = [int(found.scores.argmax())]
            parents, scores, variances, predictions, _ = found
            found = Structures(
                parents[best], scores[best], variances[best], predictions[best], predictions[best[0]]
            )
        return found if self._power == 1 else self._tempered(found, self._power)

    def _tempered(self, found: Structures, power: float) -> Structures:
        """The structures with each one's likelihood ratios, against the base rates, raised to the power."""
        prior = np.log(self.cohort.base_rates)
        predictions = softmax(prior + power * (np.log(found.predictions) - prior))
        average = (_posterior_weights(found)[:, None] * predictions).sum(axis=0)
        return Structures(found.parents, found.scores, power * found.variances, predictions, average)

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
        """Each structure's parents, by name.

        A structure differs from the one before it in a few nodes, so only those are looked up.
        """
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


def _posterior_weights(found: Structures) -> Floats:
    """Each structure's posterior probability among those found, under a uniform prior."""
    weights: Floats = np.exp(found.scores - found.scores.max())
    weights /= weights.sum()
    return weights


def _interval(found: Structures, weights: Floats, event: int, within: float) -> tuple[float, float]:
    """The event's interval, from a Normal approximation to its log odds.

    By the law of total variance, it adds the variance within each structure (by the delta method), that
    between structures, and `within`, that between patients who have the same states.
    """
    others = np.arange(len(found.average)) != event
    rest = found.predictions[:, others].sum(axis=1)
    # How the event's log odds change with each class's log weight.
    gradients = np.where(others, found.predictions / rest[:, None], 1)
    centre = float(np.log(found.average[event] / found.average[others].sum()))
    deviations = np.log(found.predictions[:, event] / rest) - centre
    variance = weights @ ((gradients**2 * found.variances).sum(axis=1) + deviations**2)
    return normal_interval(float(found.average[event]), sqrt(variance + within))
