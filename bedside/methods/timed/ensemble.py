"""The `ensemble` method for a timed outcome: the additive hazards, pooled with the patient's path forest."""

import numpy as np

from bedside.arrays import Arrays, Floats, nest, unnest
from bedside.cohort import Cohort
from bedside.contributions import logarithmic_mean
from bedside.methods.method import Method
from bedside.methods.paths.forest import PathForest
from bedside.methods.timed.additive import AdditiveHazards, learn_additive
from bedside.methods.timed.completion import completed
from bedside.methods.timed.hazards import HazardEstimate, HazardPredictor, Hazards, summed_hazards
from bedside.methods.timed.timeline import Exposure, Timeline, step_ends, telling_time
from bedside.prepare.tuning import held_out_splits
from bedside.results import Member
from bedside.threads import one_thread

_FOREST = PathForest()
_NAMES = ("additive", _FOREST.name)
# The members' weights before any data, and the prior standard deviations of their sum and of its sharing.
_EXPECTED_WEIGHTS = np.array([0.7, 0.3])
_SUM_DEVIATION, _SHARE_DEVIATION = 0.15, 0.2
_HELD_OUT = 700
_UNCENSORED_ROWS = 10_000
# The cohort's rates are mixed into the forest's, since the log of a pure group's hazard is too extreme.
_FLOOR = 0.03
# The share of the forest's weighted disagreement with the additive model that counts as variance.
_DISAGREEMENT = 0.5


class TimedEnsemble(Method):
    name: str = "ensemble"

    @one_thread()
    def learn(self, cohort: Cohort) -> Arrays:
        ends = np.union1d(step_ends(cohort), telling_time(cohort))
        step = int(np.searchsorted(ends, telling_time(cohort)))
        timeline = Timeline(cohort, ends)
        return {"ends": ends, **_learn_members(timeline, step), "weights": _learn_weights(timeline, step)}

    def restore(self, cohort: Cohort, learnt: Arrays) -> HazardPredictor:
        members = _Members(Timeline(cohort, learnt["ends"]), learnt)
        return HazardPredictor(_Pool(members, learnt["weights"]))


def _learn_members(timeline: Timeline, step: int) -> Arrays:
    """The forest needs a class, so it learns who had which event by the end of one step."""
    additive = learn_additive(timeline)
    hazards = AdditiveHazards(timeline, additive)
    classes = completed(hazards, step)
    forest = _FOREST.learn(timeline.cohort.classified(classes))
    own = {"classes": classes.astype(np.int16), "uncensored": _uncensored(hazards)}
    return {**own, **nest("additive", additive), **nest("forest", forest)}


def _uncensored(hazards: Hazards) -> Floats:
    """(causes, steps): the lifts of the cohort as a whole, had nobody been lost.

    They are near zero unless those who were lost differ from the rest, which biases the cohort's own curve.
    """
    timeline = hazards.timeline
    rows = np.random.default_rng(0).permutation(len(timeline.cohort))[:_UNCENSORED_ROWS]
    lifts = hazards.lifts(timeline.cohort.values[rows])
    free = timeline.curves(lifts)[:, None, :, -1]
    at_risk = free - np.diff(free, prepend=1) / 2
    uncensored: Floats = np.log((at_risk * np.exp(lifts)).sum(axis=0) / at_risk.sum(axis=0))
    return uncensored


class _Members:
    def __init__(self, timeline: Timeline, learnt: Arrays) -> None:
        self.additive = AdditiveHazards(timeline, unnest("additive", learnt))
        classified = timeline.cohort.classified(learnt["classes"].astype(np.int64))
        self.forest = _FOREST.restore(classified, unnest("forest", learnt))
        self.uncensored = learnt["uncensored"]
        self.base_hazards = summed_hazards(classified.base_rates)

    def lifts(self, patients: Floats) -> tuple[Floats, Floats, Floats]:
        """The additive model's lifts, the forest's, and how much is known of each patient."""
        additive, shares = self.additive.lifts_and_shares(patients)
        return additive, self.forest_lifts(self.forest.probabilities(patients)), shares

    def forest_lifts(self, probabilities: Floats) -> Floats:
        """(..., causes, 1): they are the same in every step."""
        floored = probabilities + _FLOOR * (self.forest.base_rates - probabilities)
        return np.log(summed_hazards(floored) / self.base_hazards)[..., None]


def _learn_weights(timeline: Timeline, step: int) -> Floats:
    """From the members' lifts for rows that they have not seen. Each fold refits everything."""
    exposures, held_out = [], []
    for training, tested in held_out_splits(timeline.cohort, _HELD_OUT) if len(timeline.cohort) > 1 else ():
        own = Timeline(training, timeline.ends)
        members = _Members(own, _learn_members(own, step))
        held_out.append(members.lifts(training.support.confine(tested.values))[:2])
        exposures.append(timeline.exposure(tested))
    if not held_out:
        return _EXPECTED_WEIGHTS
    additive, forest = map(np.concatenate, zip(*held_out, strict=True))
    return _fit_weights(additive, forest, Exposure(*map(np.concatenate, zip(*exposures, strict=True))))


def _fit_weights(additive: Floats, forest: Floats, exposure: Exposure) -> Floats:
    """The most probable weights, none negative."""
    from scipy.optimize import minimize

    precision = (np.eye(2) - 1 / 2) / _SHARE_DEVIATION**2 + 1 / _SUM_DEVIATION**2

    def loss(weights: Floats) -> tuple[float, Floats]:
        slope = precision @ (weights - _EXPECTED_WEIGHTS)
        value = float((weights - _EXPECTED_WEIGHTS) @ slope / 2)
        for cause in range(additive.shape[1]):
            members = additive[:, cause], forest[:, cause]
            likelihood, slopes = exposure.log_likelihood(
                weights[0] * members[0] + weights[1] * members[1], cause
            )
            value -= likelihood
            slope -= [(slopes * member).sum() for member in members]
        return value, slope

    weights: Floats = minimize(loss, _EXPECTED_WEIGHTS, jac=True, bounds=[(0, 2)] * 2).x
    return weights


class _Pool(Hazards):
    """A weighted sum of the members' lifts."""

    def __init__(self, members: _Members, weights: Floats) -> None:
        self._members, self._weights = members, weights
        self.timeline, self.notes = members.additive.timeline, members.additive.notes
        self.columns = np.union1d(members.additive.columns, members.forest.used_columns)

    def lifts(self, patients: Floats) -> Floats:
        return self._pooled(*self._members.lifts(patients))

    def rough_lifts(self, patients: Floats) -> Floats:
        return self._members.additive.rough_lifts(patients) * min(1.0, float(self._weights.sum()))

    def estimate(self, patient: Floats) -> HazardEstimate:
        members, (first, second) = self._members, self._weights.tolist()
        event = self.timeline.cohort.schema.outcome.event_index
        additive = members.additive.estimate(patient)
        probabilities, _, (columns, class_lifts) = members.forest.estimate(patient, event)
        forest = members.forest_lifts(probabilities)

        # The odds of an event change by more than its hazard does, since it can happen only once.
        overall = logarithmic_mean(summed_hazards(probabilities), members.base_hazards).sum()
        parts, strengths = np.zeros((len(patient), len(forest))), np.zeros(len(patient))
        parts[columns] = second * (class_lifts[:, :-1] - class_lifts[:, -1:]) * -np.expm1(-overall) / overall
        parts[additive.columns] += first * additive.parts
        strengths[additive.columns] = additive.strengths
        used = np.union1d(columns, additive.columns)

        apart = (self.timeline.timing[:, event] * additive.lifts[event]).sum(axis=1) - forest[event]
        return HazardEstimate(
            self._pooled(additive.lifts, forest, additive.shares),
            additive.variances + _DISAGREEMENT * (second * apart) ** 2,
            used,
            parts[used],
            strengths[used],
            additive.shares,
            {"members": self._shown(additive.lifts, forest)},
        )

    def turning_points(self, column: int) -> Floats | None:
        return self._members.additive.turning_points(column)

    def _pooled(self, additive: Floats, forest: Floats, shares: Floats) -> Floats:
        """Only the additive model allows for who was lost, so the rest of the weight borrows that from it."""
        first, second = self._weights
        allowance = (1 - first) * shares[..., None] * self._members.uncensored
        pooled: Floats = first * additive + second * forest + allowance
        return pooled

    def _shown(self, additive: Floats, forest: Floats) -> list[Member]:
        timeline = self.timeline
        lifts = np.empty((2, len(additive), timeline.horizons[0] + 1))
        lifts[0], lifts[1] = additive[:, : lifts.shape[2]], forest
        classes, own = timeline.cohort.schema.outcome.classes, timeline.curves(lifts)[:, -1].tolist()
        return [
            {"method": name, "weight": weight, "probabilities": dict(zip(classes, chances, strict=True))}
            for name, weight, chances in zip(_NAMES, self._weights.tolist(), own, strict=True)
        ]
