"""From a model of each cause's hazard to a patient's risks, intervals and contributions."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bedside.data import Evidence, Floats, Ints
from bedside.methods.contributions import Contributions, logarithmic_mean
from bedside.methods.method import Coefficient, Explanation, Predictor
from bedside.methods.timed.timeline import Timeline

BATCH = 2048


class HazardEstimate(NamedTuple):
    # (causes, steps)
    lifts: Floats
    # At each horizon, of the event's log hazard.
    variances: Floats
    # The known columns that are used, each one's part in each cause's lift up to the main horizon, and how
    # much each varies that lift between patients.
    columns: Ints
    parts: Floats
    strengths: Floats
    # For each cause, the share of the lift's variance that the known variables account for.
    shares: Floats
    evidence: Evidence


class Hazards(ABC):
    """How far a patient's log hazards lie above the cohort's. See `Timeline`."""

    timeline: Timeline
    columns: Ints
    notes: Sequence[str] = ()

    @abstractmethod
    def lifts(self, patients: Floats) -> Floats:
        """(patients, causes, steps), and zero for a patient of whom nothing is known."""

    @abstractmethod
    def estimate(self, patient: Floats) -> HazardEstimate:
        """The same lifts for one patient, with what an explanation needs."""

    def rough_lifts(self, patients: Floats) -> Floats:
        """Cheap enough for every row of the cohort, and with no echo of a row's own outcome."""
        return self.lifts(patients)

    def turning_points(self, column: int) -> Floats | None:
        return None

    def coefficients(self) -> list[Coefficient] | None:
        return None


def summed_out(timeline: Timeline, scores: Floats, variances: Floats) -> Floats:
    """Lifts from a regression's (patients, causes, steps), given the variance that unknown terms leave.

    Those whom the unknown terms put at high risk go first, so in time the known ones matter less.
    """
    so_far = timeline.hazards.cumsum(axis=1) - timeline.hazards / 2
    lifts: Floats = scores / (1 + variances[..., None] * so_far)
    return lifts


class HazardPredictor(Predictor):
    finds_similar = True

    def __init__(self, hazards: Hazards) -> None:
        super().__init__(hazards.timeline.cohort)
        self._hazards = hazards
        self._timeline = hazards.timeline
        self.notes = hazards.notes
        self._steps = int(self._timeline.horizons[0]) + 1

    @property
    def used_columns(self) -> Ints:
        return self._hazards.columns

    def probabilities(self, patients: Floats) -> Floats:
        return self.at_horizons(patients)[:, 0]

    def at_horizons(self, patients: Floats) -> Floats:
        horizons = self._timeline.horizons
        probabilities = np.empty((len(patients), len(horizons), len(self.base_rates)))
        for start in range(0, len(patients), BATCH):
            lifts = self._hazards.lifts(patients[start : start + BATCH])[..., : horizons.max() + 1]
            probabilities[start : start + BATCH] = self._timeline.curves(lifts)[:, horizons]
        return probabilities

    def past_probabilities(self, rows: Ints) -> Floats:
        lifts = self._hazards.rough_lifts(np.ascontiguousarray(self.cohort.values[rows]))
        return self._timeline.curves(lifts[..., : self._steps])[:, -1]

    def explain(self, patient: Floats, event: int | None = None) -> Explanation:
        estimate = self._hazards.estimate(patient)
        curve = self._timeline.curves(estimate.lifts[None])[0]
        variances = estimate.variances + self._timeline.variances
        course = self._timeline.course(curve, self.event_or_default(event), variances)
        probabilities = course.probabilities[0]
        (low, high) = course.intervals[0].tolist()
        parts = self._parts(estimate, probabilities)
        return Explanation(
            probabilities, (low, high), parts.columns.tolist(), estimate.evidence, course, parts
        )

    def turning_points(self, column: int) -> Floats | None:
        return self._hazards.turning_points(column)

    def coefficients(self) -> list[Coefficient] | None:
        return self._hazards.coefficients()

    def _parts(self, estimate: HazardEstimate, probabilities: Floats) -> Contributions:
        """A higher hazard raises its own cause's risk, and leaves fewer patients for any event to befall."""
        hazards = logarithmic_mean(summed_hazards(probabilities), summed_hazards(self.base_rates))
        free = -(estimate.parts * hazards).sum(axis=1, keepdims=True)
        overall = max(float(hazards.sum()), 1e-4)
        lifts = np.hstack([estimate.parts + free * (1 / overall - 1 / np.expm1(overall)), free])
        return Contributions.balanced(
            estimate.columns, lifts, estimate.strengths, probabilities, self.base_rates
        )


def summed_hazards(probabilities: Floats) -> Floats:
    """(..., classes) to (..., causes): steady hazards that would, summed over time, give these."""
    risks = probabilities[..., :-1]
    hazards: Floats = -np.log(probabilities[..., -1:]) * risks / risks.sum(axis=-1, keepdims=True)
    return hazards
